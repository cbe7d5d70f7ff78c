import hashlib
import shutil

import pytest

from convert.obtaining import cache
from convert.sources import hub_cache
from tests.support.stores import add_to_hub_cache, add_to_ollama, use_empty_stores
from tests.support.tiny import tiny_folder
from tui.config import settings_path
from tui.widgets.models import on_this_machine


@pytest.fixture
def ollama(monkeypatch, tmp_path):
    return use_empty_stores(monkeypatch, tmp_path / "user")


def test_models_are_listed_with_their_last_verdict(loopscan, ollama, gguf):
    assert "No models were found" in loopscan("models").err
    add_to_ollama(ollama, "tiny:1b", gguf)
    assert loopscan("models").out.split()[-3:] == ["F16", "yes", "-"]
    loopscan("scan", "ollama:tiny:1b", "--probe", "self-feeding", "--steps", 1)
    [_, row] = loopscan("models").out.splitlines()
    assert (row.split()[0], row.split()[-1]) == ("ollama:tiny:1b", "narrowed")


def test_a_verdict_is_shown_only_for_the_commit_that_was_scanned(loopscan, ollama, gguf):
    files = {"tiny-Q8_0.gguf": gguf}
    add_to_hub_cache(hub_cache.root(), "acme/tiny", files)
    older = add_to_hub_cache(hub_cache.root(), "acme/tiny", files, ref="v1").name

    def verdicts():
        rows = [row.split() for row in loopscan("models").out.splitlines()[1:]]
        listed = {row[0]: row[-1] for row in rows}
        assert {m.source: m.verdict or "-" for m in on_this_machine()} == listed
        return listed["acme/tiny:Q8_0"], listed[f"acme/tiny:Q8_0@{older}"]

    flags = ["--probe", "self-feeding", "--steps", 1, "--offline"]
    loopscan("scan", "acme/tiny@v1", *flags)
    assert verdicts() == ("-", "narrowed")
    loopscan("scan", "acme/tiny", *flags)
    assert verdicts() == ("narrowed", "narrowed")


def test_weights_that_only_ollama_loads_are_sent_to_the_endpoint_scan(loopscan, ollama, gguf):
    add_to_ollama(ollama, "odd:1b", gguf.read_bytes().replace(b"llama", b"alpac"))
    code, _, err = loopscan("scan", "ollama:odd:1b")
    assert (code, "llama.cpp cannot load" in err, "--endpoint" in err) == (2, True, True)
    assert "--model odd:1b" in err and "Download" not in err


def test_doctor_describes_the_build_and_names_a_wrong_settings_file(loopscan, ollama, home):
    code, out, _ = loopscan("doctor")
    assert code == 0
    for fact in ("llama-cpp-python 0.", "CPU features:", "GPU:", "Memory:", home, ollama):
        assert str(fact) in out
    settings_path().parent.mkdir()
    settings_path().write_text("colour = 1")
    code, out, err = loopscan("doctor")
    assert (code, "unknown key 'colour'" in err, str(ollama) in out) == (2, True, True)


def test_a_conversion_is_written_cached_and_pruned(loopscan, tmp_path):
    folder = tiny_folder(tmp_path / "tiny")
    code, out, _ = loopscan("convert", folder, "-o", "tiny.gguf", "--quant", "f16")
    assert code == 0
    assert hashlib.sha256((tmp_path / "tiny.gguf").read_bytes()).hexdigest() in out
    key, source, quantization, *_ = loopscan("cache").out.splitlines()[1].split()
    assert (source, quantization) == (str(folder), "F16")

    other = shutil.copytree(cache.models_dir() / cache.entries()[0].key, cache.models_dir() / "zz")
    assert loopscan("cache", "prune", "nothing").code == 2
    assert loopscan("cache", "prune", "--unused-days", 1).out == "Freed 0 bytes.\n"
    assert loopscan("cache", "prune", key).out.count("Removed") == 1
    assert [entry.key for entry in cache.entries()] == [other.name]
    loopscan("cache", "prune")
    assert not cache.entries()
    assert (tmp_path / "tiny.gguf").exists()
