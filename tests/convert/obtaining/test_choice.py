import shutil
from types import SimpleNamespace

import pytest

from convert import arithmetic
from convert.model import ModelSpec, Watcher
from convert.obtaining import choice, fit
from convert.obtaining.obtain import export, obtain, preview
from scanner.subject import spec_of
from tests.support.tiny import tiny_folder

GB = 10**9


@pytest.fixture
def model(tmp_path, monkeypatch):
    """On a processor that is good at BF16, in which it counts as 4 GB."""
    monkeypatch.setattr(arithmetic, "bf16_gain", lambda: 1.6)
    monkeypatch.setattr(choice, "_FEWEST_PARAMETERS", 0)
    monkeypatch.setattr(fit, "gguf_bytes", lambda _, quant: (4 if "16" in quant else 2) * GB)
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", "6")
    with_disk(monkeypatch, 100)
    return str(tiny_folder(tmp_path / "model"))


def with_disk(monkeypatch, gigabytes):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=gigabytes * GB))


def chosen(source, **options):
    return preview(ModelSpec(source=str(source), **options)).quantization


def test_a_scan_takes_the_faster_and_says_so_and_a_repeat_takes_the_same(model, monkeypatch):
    told = []
    first = obtain(ModelSpec(source=model), Watcher(notice=told.append))
    assert first.info.quantization == "BF16"
    assert "Using BF16, which this processor runs about 1.6 times" in told[0]
    monkeypatch.setattr(arithmetic, "bf16_gain", lambda: 1.1)
    assert chosen(model) == "Q8_0"
    assert obtain(spec_of(first.info, offline=True), Watcher()) == first


def test_other_commands_and_a_named_quantization_keep_theirs(model, tmp_path):
    assert export(ModelSpec(source=model), tmp_path / "m.gguf", Watcher()).quantization == "Q8_0"
    assert chosen(model, portable=True) == "Q8_0"
    assert chosen(model, quant="Q4_0") == "Q4_0"


@pytest.mark.parametrize(("gigabytes", "quant"), [(6, "BF16"), (3, "Q8_0"), (2, "Q4_K_M")])
def test_it_fits_in_memory_where_a_base_takes_none(model, monkeypatch, gigabytes, quant):
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", str(gigabytes))
    assert chosen(model) == chosen(model, base=model) == quant


def test_it_leaves_room_on_the_disk_unless_the_file_is_there(model, monkeypatch):
    with_disk(monkeypatch, 7)
    assert chosen(model) == "Q8_0"
    obtain(ModelSpec(source=model, quant="BF16"), Watcher())
    assert chosen(model) == "BF16"


def test_the_gain_is_measured_by_llama_cpp_itself():
    assert 0.01 < arithmetic.measured_gain(rows=16384) < 100


def test_there_is_no_gain_with_a_gpu_or_amx_or_without_the_instructions(monkeypatch):
    told = []
    monkeypatch.setattr(arithmetic, "measured_gain", lambda: 2.0)
    monkeypatch.setattr("convert.amx.works", lambda: False)
    for features, gpus in (b"AVX2 = 1", []), (b"AVX512_BF16 = 1", [1]), (b"AVX512_BF16 = 1", []):
        monkeypatch.setattr("llama_cpp.llama_print_system_info", lambda said=features: said)
        monkeypatch.setattr("convert.gpus.gpus", lambda found=gpus: found)
        arithmetic.serve(SimpleNamespace(send=told.append))
    monkeypatch.setattr("convert.amx.works", lambda: True)
    arithmetic.serve(SimpleNamespace(send=told.append))
    assert told == [0, 0, 2, 0]
