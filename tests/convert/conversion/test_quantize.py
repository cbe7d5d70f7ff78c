import llama_cpp
import pytest

from convert.conversion.quantize import quantize
from convert.headers.header import read_header
from tests.support.tiny import tiny_gguf


def test_a_folder_with_an_accent_is_kept_from_llama_cpps_narrow_path(tmp_path, monkeypatch):
    folder = tmp_path / "Zoé 王"
    folder.mkdir()
    real = llama_cpp.llama_model_quantize

    def as_on_windows(source, out, params):
        return real(source, out.decode("latin-1").encode(), params)

    monkeypatch.setattr(llama_cpp, "llama_model_quantize", as_on_windows)
    quantize(tiny_gguf(folder / "half.gguf"), folder / "out.gguf", "Q8_0", lambda *_: None)
    assert read_header(folder / "out.gguf").quantization == "Q8_0"


def test_a_file_that_cannot_be_made_is_not_called_a_full_disk(tmp_path):
    with pytest.raises(FileNotFoundError):
        quantize(tiny_gguf(tmp_path / "half.gguf"), tmp_path / "no" / "out.gguf", "Q8_0", print)
