import pytest

from tests.support.stores import use_empty_stores
from tests.support.tiny import tiny_gguf


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """An empty working folder, which is also the user's home."""
    use_empty_stores(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOPSCAN_THREADS", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return tmp_path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")
