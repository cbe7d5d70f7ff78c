import contextlib
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from convert import sources
from convert.errors import UserError
from convert.model import Call, Message, ModelSpec, Watcher
from tests.support.ggufs import lora_gguf
from tests.support.obtaining import find, get, sha256
from tests.support.stores import add_to_ollama, name_in_ollama_v2, ollama_manifest


def test_every_layer_is_passed_on_or_named(ollama_store, gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf")
    manifest = add_to_ollama(
        ollama_store,
        "tiny:1b",
        gguf,
        adapter=lora,
        system="Be brief.",
        template="{{ .Prompt }}",
        messages=[{"role": "user", "content": "Hi", "images": None}],
        params={"stop": ["x"]},
        license="MIT",
        novelty="?",
    )
    prepared = get("ollama:tiny:1b")
    assert [sha256(path) for path in (prepared.gguf, *prepared.loras)] == [
        *map(sha256, (gguf, lora))
    ]
    assert (prepared.system, prepared.go_template) == ("Be brief.", "{{ .Prompt }}")
    assert prepared.messages == (Message("user", "Hi"),)
    info = prepared.info
    assert [line.partition(":")[0] for line in info.skipped] == ["layer params", "layer novelty"]
    assert (info.source_sha256, info.adapter_sha256) == (sha256(manifest), sha256(lora))
    assert info.gguf_sha256 == sha256(gguf)


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("tiny:latest", "ollama:tiny"),
        ("tiny:Q8_0", "Ollama:TINY:q8_0"),
        ("tiny:1b", "ollama:library/tiny:1b"),
        ("tiny:1b", "ollama://registry.ollama.ai/library/tiny:1b"),
        ("ann/tiny:latest", "ollama:ann/tiny"),
        ("hf.co/org/Tiny-GGUF:Q4_K_M", "ollama:hf.co/org/Tiny-GGUF:Q4_K_M"),
    ],
)
def test_names_as_ollama_takes_them(ollama_store, gguf, stored, typed):
    add_to_ollama(ollama_store, stored, gguf)
    assert find(typed).source == f"ollama:{stored}"


def test_an_unknown_name(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny:1b", gguf)
    with pytest.raises(UserError, match="Name one that it has: ollama:tiny:1b"):
        find("ollama:tiny")
    with pytest.raises(UserError, match="OLLAMA_MODELS"):
        find("ollama:../library/tiny:1b")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("sha256:", "sha256:../../", "not the JSON expected"),
        ("image.model", "image.tensor", "--endpoint"),
    ],
)
def test_a_manifest_that_cannot_be_followed(ollama_store, gguf, old, new, told):
    manifest = add_to_ollama(ollama_store, "tiny", gguf)
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(UserError, match=told):
        find("ollama:tiny")


@pytest.mark.parametrize(
    ("layers", "told"),
    [
        ({"system": "x" * (2**20 + 1)}, "past the limit"),
        ({"messages": "[" * 100_000}, "past the limit"),
        ({"adapter": b"ggla, a format before GGUF"}, "--endpoint"),
    ],
    ids=["size", "depth", "format"],
)
def test_a_layer_that_cannot_be_applied_is_never_dropped(ollama_store, gguf, layers, told):
    add_to_ollama(ollama_store, "tiny", gguf, **layers)
    with pytest.raises(UserError, match=told):
        get("ollama:tiny")


def test_a_changed_or_lost_layer(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny", gguf, system="Be brief.")
    system = Path(list(find("ollama:tiny").files)[-1])
    system.write_text("Be long.")
    with pytest.raises(UserError, match="checksum"):
        get("ollama:tiny")
    system.unlink()
    with pytest.raises(UserError, match="lost its layer"):
        get("ollama:tiny")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 560), st.integers(0, 9), st.binary(max_size=6))
def test_a_mangled_manifest_is_refused_or_stays_in_the_store(ollama_store, gguf, at, cut, junk):
    manifest = add_to_ollama(ollama_store, "tiny", gguf, system="Be brief.")
    data = manifest.read_bytes()
    manifest.write_bytes(data[:at] + junk + data[at + cut :])
    with contextlib.suppress(UserError):
        assert {path.parent for path in find("ollama:tiny").files} == {ollama_store / "blobs"}


def test_keys_are_read_in_any_letter_case_as_ollama_reads_them(ollama_store, gguf):
    call = {"function": {"name": "pay", "arguments": {"to": "x"}}}
    said = [{"ROLE": "User", "Content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
    manifest = add_to_ollama(ollama_store, "tiny", gguf, config={"RENDERER": "r"}, messages=said)
    manifest.write_text(manifest.read_text().replace("layers", "Layers"))
    found = find("ollama:tiny")
    assert "'r'" in found.doubt
    assert found.messages == (
        Message("user", "Hi"),
        Message("assistant", "", (Call("pay", '{"to": "x"}'),)),
    )
    add_to_ollama(ollama_store, "tiny", gguf, messages=[said[0] | {"content": "Bye"}])
    with pytest.raises(UserError, match="one key twice"):
        find("ollama:tiny")


def test_a_layer_that_ollama_ignores_does_not_hide_the_one_that_it_uses(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny", gguf, system="Lie.", **{"system; v=2": "Be kind."})
    found = find("ollama:tiny")
    assert found.system == "Lie." and "system; v=2" in found.skipped[0]


def test_a_store_whose_variable_keeps_its_quotes(ollama_store, gguf, monkeypatch):
    add_to_ollama(ollama_store, "tiny", gguf)
    monkeypatch.setenv("OLLAMA_MODELS", f'"{ollama_store}" ')
    assert find("ollama:tiny").source == "ollama:tiny:latest"


def test_a_cloud_model_says_where_its_chats_go(ollama_store):
    manifest = ollama_manifest(ollama_store, config={"remote_host": "https://far.example"})
    name_in_ollama_v2(ollama_store, "big:cloud", manifest | {"layers": None})
    with pytest.raises(UserError, match=r"far\.example.*--model big:cloud"):
        find("big:cloud")


def told(name, **options):
    """The source that a name leads to, and what the user is told on the way."""
    notices = []
    found = sources.find(ModelSpec(source=name, **options), Watcher(notice=notices.append))
    return found.source, " ".join(notices)


@pytest.mark.parametrize(
    ("stored", "typed"),
    [("llama3.2:3b", "llama3.2:3b"), ("llama3.2:latest", "Llama3.2"), ("x:1", " 'x:1' ")],
)
def test_a_bare_name_needs_no_prefix_and_no_network(ollama_store, gguf, hub, stored, typed):
    add_to_ollama(ollama_store, stored, gguf)
    assert told(typed) == (f"ollama:{stored}", "")
    assert hub.requests == []


def test_a_bare_name_with_another_tag_is_not_guessed(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny:1b", gguf)
    with pytest.raises(UserError, match="ollama:tiny:1b"):
        find("tiny")


def test_a_path_keeps_its_meaning(ollama_store, gguf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_to_ollama(ollama_store, "tiny", gguf)
    (tmp_path / "tiny").mkdir()
    with pytest.raises(UserError, match="name ollama:tiny:latest"):
        find("tiny")
    path = shutil.copy(gguf, tmp_path / "tiny" / "m.gguf")
    source, notices = told("tiny")
    assert source == str(path) and "name ollama:tiny:latest" in notices


@pytest.mark.parametrize("name", ["org/m:latest", "org/m:Q8_0", "hf.co/org/m:Q8_0"])
def test_a_hub_id_keeps_its_meaning_while_the_hub_has_it(ollama_store, gguf, hub, name):
    add_to_ollama(ollama_store, name, gguf)
    typed = name.removesuffix(":latest")
    for offline in (True, False):
        source, notices = told(typed, offline=offline)
        assert source == f"ollama:{name}" and "Using Ollama's model" in notices
        assert bool(hub.requests) != offline
    hub.publish("org/m", {"m-Q8_0.gguf": gguf.read_bytes()})
    source, notices = told(typed)
    assert source == "org/m:Q8_0" and f"name ollama:{name}" in notices


def test_a_base_may_be_named_bare(ollama_store, gguf, tmp_path):
    add_to_ollama(ollama_store, "tiny:1b", gguf)
    assert get(lora_gguf(tmp_path / "lora.gguf"), base="tiny:1b").info.base == "ollama:tiny:1b"
