import pytest

from tests.support.hub import running_hub
from tests.support.stores import use_empty_stores
from tests.support.tiny import tiny_folder, tiny_gguf


@pytest.fixture(autouse=True)
def ollama_store(monkeypatch, tmp_path_factory):
    return use_empty_stores(monkeypatch, tmp_path_factory.mktemp("user"))


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path_factory, ollama_store):
    """In every test, so that a name taken for a hub id by mistake stays on this machine."""
    with running_hub(monkeypatch, tmp_path_factory.mktemp("hf")) as hub:
        yield hub


@pytest.fixture(scope="session")
def gguf(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "my model")
