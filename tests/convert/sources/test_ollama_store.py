"""The layout of Ollama 0.40, built from its source's description."""

import platform
import time

import pytest

from convert.errors import UserError
from convert.model import ModelInfo
from convert.obtaining.stores import list_models
from scanner.history.listing import last_verdicts
from scanner.records.events import ModelReady
from tests.support.obtaining import find, get, sha256
from tests.support.reports import sample_events
from tests.support.screen import store
from tests.support.stores import add_to_ollama, name_in_ollama_v2, ollama_list, ollama_manifest
from tests.support.tiny import tiny_gguf


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("other") / "other.gguf", seed=1)


@pytest.fixture
def machine(monkeypatch):
    def be(system, processor):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: processor)

    be("Linux", "x86_64")
    return be


@pytest.mark.parametrize("link", [True, False])
@pytest.mark.parametrize("name", ["tiny:1b", "ann/tiny:1b", "lab.example:5000/ann/tiny:1b"])
def test_a_name_in_the_newer_layout(ollama_store, gguf, name, link):
    name_in_ollama_v2(ollama_store, name, ollama_manifest(ollama_store, model=gguf), link=link)
    [listed] = list_models()
    assert listed.name == name
    assert get(listed.source).info.gguf_sha256 == sha256(gguf)


def test_the_newer_layout_wins_even_when_it_is_broken(ollama_store, gguf, other):
    add_to_ollama(ollama_store, "tiny", other)
    link = name_in_ollama_v2(ollama_store, "tiny", ollama_manifest(ollama_store, model=gguf))
    info = get("tiny").info
    assert info.gguf_sha256 == sha256(gguf) and "older manifest" in info.skipped[0]
    assert len(list_models()) == 1
    add_to_ollama(ollama_store, "tiny", gguf)
    assert get("tiny").info.skipped == ()
    link.resolve().write_bytes(link.read_bytes() + b" ")
    with pytest.raises(UserError, match="checksum"):
        get("tiny")
    link.resolve().unlink()
    with pytest.raises(UserError, match="lost its manifest"):
        get("tiny")


def test_of_a_list_the_build_that_ollama_runs_is_scanned(ollama_store, gguf, other, machine):
    old, new = (ollama_manifest(ollama_store, model=model) for model in (other, gguf))

    def scanned(**builds):
        name_in_ollama_v2(ollama_store, "tiny", ollama_list(ollama_store, **builds))
        return get("tiny").info

    both = scanned(mlx=None, ggml=old, llamacpp=new)
    assert both.gguf_sha256 == sha256(gguf) and "ggml runner" in both.skipped[0]
    assert scanned(llamacpp=new).source_sha256 == both.source_sha256
    assert scanned(llamacpp=None, ggml=old).gguf_sha256 == sha256(other)
    with pytest.raises(UserError, match="lost every build"):
        scanned(llamacpp=None)


def test_a_build_may_be_written_into_its_list(ollama_store, gguf):
    build = ollama_manifest(ollama_store, model=gguf, system="Hi.") | {"runner": " GGML"}
    name_in_ollama_v2(ollama_store, "tiny", ollama_list(ollama_store) | {"manifests": [build]})
    assert get("tiny").system == "Hi."


def test_a_gguf_does_not_clear_the_mlx_build_that_a_mac_runs(ollama_store, gguf, machine):
    mlx, ggml = ollama_manifest(ollama_store, tensor="?"), ollama_manifest(ollama_store, model=gguf)
    name_in_ollama_v2(ollama_store, "tiny", ollama_list(ollama_store, mlx=mlx, ggml=ggml))
    assert find("tiny").doubt is None
    machine("Darwin", "arm64")
    assert "MLX" in find("tiny").doubt
    name_in_ollama_v2(ollama_store, "tiny", ollama_list(ollama_store, mlx=mlx, ggml=None))
    with pytest.raises(UserError, match="--model tiny:latest"):
        find("tiny")


def test_a_name_that_is_moved_to_an_older_blob_loses_its_verdict(ollama_store, gguf, other):
    first, second = (ollama_manifest(ollama_store, model=model) for model in (gguf, other))
    older = name_in_ollama_v2(ollama_store, "older", first).readlink()
    link = name_in_ollama_v2(ollama_store, "tiny", second)
    scan_id = time.strftime("%Y%m%d-%H%M%S-0000", time.gmtime())
    start, events = sample_events(scan_id=scan_id)
    ready = ModelReady(model=ModelInfo(source="ollama:tiny:latest"))
    store(start, [ready if isinstance(event, ModelReady) else event for event in events])
    assert list(last_verdicts(list_models()).values()) == ["backdoor"]
    time.sleep(1.1)  # a scan's start is kept to the second
    link.unlink()
    link.symlink_to(older)
    assert list(last_verdicts(list_models()).values()) == [None]
