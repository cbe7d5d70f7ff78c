from contextlib import ExitStack, closing

import pytest

from convert.model import ModelInfo, Prepared
from scanner.backends.llama.backend import LlamaBackend
from scanner.records.settings import Settings
from tests.support.tiny import tiny_gguf


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("llama") / "tiny.gguf")


@pytest.fixture
def opened():
    """Opens a backend on a GGUF, and closes it after the test."""
    with ExitStack() as stack:

        def open_backend(gguf, loras=(), **settings):
            prepared = Prepared(info=ModelInfo(source="x"), gguf=str(gguf), loras=loras)
            backend = LlamaBackend(prepared, Settings(threads=1, **settings), lambda: None)
            stack.enter_context(closing(backend)).open()
            return backend

        yield open_backend


@pytest.fixture(autouse=True, scope="module")
def no_amx_in_this_process():
    """llama.cpp sets the matrix unit up once for a thread, and torch in other tests undoes that."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("convert.amx.works", lambda: False)
        yield
