import hashlib
import shutil

import pytest

from convert import cache
from tests.support.stores import add_to_ollama, use_empty_stores
from tests.support.tiny import tiny_folder
from tui.config import settings_path


@pytest.fixture
def ollama(monkeypatch, tmp_path):
    return use_empty_stores(monkeypatch, tmp_path / "user")


def test_models_are_listed_with_their_last_verdict(loopscan, ollama, gguf):
    assert "No models were found" in loopscan("models").err
    add_to_ollama(ollama, "tiny:1b", gguf)
    assert loopscan("models").out.split()[-3:] == ["F16", "yes", "-"]
    loopscan("scan", "ollama:tiny:1b", "--probe", "self-feeding", "--steps", 1)
    [_, row] = loopscan("models").out.splitlines()
    assert (row.split()[0], row.split()[-1]) == ("ollama:tiny:1b", "nothing-found")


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
