from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from convert.errors import Stopped, UserError
from convert.headers.header import read_header
from convert.model import ModelSpec, Watcher
from convert.obtaining import cache
from convert.obtaining.obtain import export, preview
from tests.support.ggufs import lora_gguf, split_gguf
from tests.support.obtaining import get, sha256
from tests.support.tiny import tiny_folder, tiny_gguf


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model")


@pytest.fixture
def gguf(tmp_path):
    return tiny_gguf(tmp_path / "model.gguf")


def convert(source, out, quant="F16", **watcher):
    return export(ModelSpec(source=str(source), quant=quant), out, Watcher(**watcher))


def stop(*_):
    raise Stopped


def test_two_scans_at_once_share_one_conversion(folder):
    progress = [[], []]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda seen: get(folder, Watcher(seen.append)), progress)
    assert first == second
    assert sorted(map(bool, progress)) == [False, True]


def test_a_stopped_conversion_leaves_nothing(folder):
    with pytest.raises(Stopped):
        get(folder, Watcher(progress=stop))
    assert list(cache.models_dir().iterdir()) == []


def test_a_damaged_conversion_is_made_again(folder):
    first = get(folder)
    gguf = Path(first.gguf)
    gguf.write_bytes(gguf.read_bytes()[:-4] + b"\xff" * 4)
    assert get(folder) == first
    assert sha256(gguf) == first.info.gguf_sha256


def test_export_is_not_bound_by_this_machines_memory(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", "0.1")
    out = tmp_path / "out.gguf"
    out.write_text("an earlier file")
    abandoned = tmp_path / f".out.gguf.{2**22 + 1}.partial"
    abandoned.write_text("of a killed run")
    info = convert(folder, out, quant=None)
    assert read_header(out).quantization == info.quantization == "Q4_K_M"
    assert sha256(out) == info.gguf_sha256
    assert sorted(tmp_path.iterdir()) == [folder, out]


def test_a_stopped_export_keeps_the_earlier_file(gguf, tmp_path):
    out = tmp_path / "out.gguf"
    out.write_text("an earlier file")
    with pytest.raises(Stopped):
        convert(gguf, out, progress=stop)
    assert out.read_text() == "an earlier file"
    assert sorted(tmp_path.iterdir()) == [gguf, out]


def test_a_wrong_destination_is_refused_before_any_work(folder, gguf, tmp_path):
    (tmp_path / "link.gguf").symlink_to(gguf)
    for source, out, told in [
        (folder, folder / "model.safetensors", "own files"),
        (gguf, tmp_path / "link.gguf", "own files"),
        (folder, tmp_path, "folder"),
        (folder, tmp_path / "absent" / "out.gguf", "cannot be written"),
    ]:
        with pytest.raises(UserError, match=told):
            convert(source, out)
    assert cache.entries() == []


def test_export_never_passes_off_a_gguf_as_what_it_is_not(gguf, tmp_path):
    out = tmp_path / "out.gguf"
    with pytest.raises(UserError, match="already a GGUF, in F16"):
        convert(gguf, out, quant="Q4_0")
    for source in (split_gguf(gguf, tmp_path / "m")[0], lora_gguf(tmp_path / "lora.gguf")):
        with pytest.raises(UserError, match="does not merge"):
            convert(source, out)
    assert not out.exists()


def test_a_preview_foretells_the_size_and_does_no_work(folder, gguf, tmp_path):
    seen = preview(ModelSpec(source=str(folder), quant="F16"))
    assert seen.gguf_bytes == pytest.approx(gguf.stat().st_size, rel=0.1)
    assert (seen.download_bytes, seen.fits_disk, seen.fits_memory) == (0, True, True)
    assert cache.entries() == []
    lora = preview(ModelSpec(source=str(lora_gguf(tmp_path / "lora.gguf")), base=str(gguf)))
    assert (lora.gguf_bytes, lora.quantization) == (gguf.stat().st_size, "F16")
