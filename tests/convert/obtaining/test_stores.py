import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from convert.obtaining.stores import list_models, store_paths
from convert.sources import hub_cache
from tests.support.ggufs import split_gguf
from tests.support.obtaining import find, get
from tests.support.stores import add_to_hub_cache, add_to_lmstudio, add_to_ollama, use_empty_stores
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, tiny_gguf, write_json


@pytest.fixture
def user(monkeypatch, tmp_path):
    (tmp_path / "user").mkdir()
    use_empty_stores(monkeypatch, tmp_path / "user")
    return tmp_path / "user"


@pytest.fixture
def gguf(tmp_path):
    return tiny_gguf(tmp_path / "tiny.gguf")


def state(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_every_store_is_listed_under_names_that_scan(user, gguf, tmp_path, monkeypatch):
    monkeypatch.setenv("LLAMA_CACHE", str(user / "llama"))
    folder, hub = tiny_folder(tmp_path / "folder"), hub_cache.root()
    add_to_hub_cache(hub, "org/tiny", folder)
    older = add_to_hub_cache(hub, "org/tiny", folder, ref="v1").name
    add_to_hub_cache(hub, "org/lora", tiny_adapter(tmp_path / "lora", "org/tiny"))
    add_to_hub_cache(hub, "org/ggufs", {"m-F16.gguf": gguf, "mmproj-F16.gguf": gguf})
    add_to_hub_cache(user / "llama", "org/repo", {"kept.gguf": gguf})
    shutil.copy(gguf, user / "llama" / "loose.gguf")
    add_to_ollama(user / ".ollama" / "models", "tiny:1b", gguf)
    add_to_lmstudio(user, "maker/repo", "one.gguf", gguf)
    parts = split_gguf(gguf, user / "moved" / "maker" / "repo" / "split")
    write_json(user / ".lmstudio" / "settings.json", {"downloadsFolder": str(user / "moved")})
    before = state(user)

    models = list_models()
    assert {(model.store, model.name, model.quantization) for model in models} == {
        ("Hugging Face", "org/tiny", None),
        ("Hugging Face", f"org/tiny@{older[:7]}", None),
        ("Hugging Face", "org/lora", "LoRA"),
        ("Hugging Face", "org/ggufs:F16", "F16"),
        ("llama.cpp", "org/kept", "F16"),
        ("llama.cpp", "loose", "F16"),
        ("Ollama", "tiny:1b", "F16"),
        ("LM Studio", "maker/one", "F16"),
        ("LM Studio", "maker/split-00001-of-00002", "F16"),
    }
    assert sum(part.stat().st_size for part in parts) in {model.bytes for model in models}
    for model in models:
        assert model.fits_memory
        assert get(model.source, offline=True).info.source == model.source.partition("@")[0]
    assert state(user) == before

    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", "0.1")
    assert [model.name for model in list_models() if model.fits_memory] == ["org/lora"]


def test_what_cannot_be_scanned_is_left_out_or_marked(user, gguf, tmp_path):
    hub, ollama = hub_cache.root(), user / ".ollama" / "models"
    folder = tiny_folder(tmp_path / "folder")
    (add_to_hub_cache(hub, "a/unfinished", folder) / "model.safetensors").resolve().unlink()
    edit_json(folder / "config.json", model_type="bert", architectures=["BertModel"])
    add_to_hub_cache(hub, "a/encoder", folder)
    add_to_hub_cache(hub, "a/pickled", {"config.json": "{}", "pytorch_model.bin": "?"})
    add_to_hub_cache(hub, "a/junk", {"m.gguf": "junk"})
    (hub / "models--a--file").write_text("")
    add_to_hub_cache(hub, "z/good", {"m.gguf": gguf})
    add_to_ollama(ollama, "broken", gguf).write_bytes(b"\xff{")
    add_to_ollama(ollama, "good", gguf).with_name("folder").mkdir()
    add_to_lmstudio(user, "maker/repo", "m-00001-of-00002.gguf", gguf)
    (user / ".lmstudio" / "settings.json").write_text("[")
    assert [(model.name, model.damage) for model in list_models()] == [
        ("a/junk:m.gguf", "not a GGUF file"),
        ("z/good:m.gguf", None),
        ("good:latest", None),
    ]


def test_one_folder_under_two_stores_is_listed_once(user, gguf, monkeypatch):
    monkeypatch.setenv("LLAMA_CACHE", str(hub_cache.root()))
    add_to_hub_cache(hub_cache.root(), "org/m", {"m-F16.gguf": gguf})
    [model] = list_models()
    assert find(model.source).source == "org/m:F16"


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"])
def test_the_hubs_cache_is_where_its_library_has_it(user, monkeypatch, variable):
    monkeypatch.setenv(variable, "~/elsewhere")
    script = "from huggingface_hub import constants; print(constants.HF_HUB_CACHE)"
    theirs = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert dict(store_paths())["Hugging Face"] == Path(theirs)
