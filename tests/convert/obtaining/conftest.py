import pytest

from tests.support.hub import running_hub
from tests.support.stores import use_empty_stores


@pytest.fixture
def ollama_store(monkeypatch, tmp_path_factory):
    return use_empty_stores(monkeypatch, tmp_path_factory.mktemp("user"))


@pytest.fixture
def hub(monkeypatch, tmp_path_factory, ollama_store):
    with running_hub(monkeypatch, tmp_path_factory.mktemp("hf")) as hub:
        yield hub
