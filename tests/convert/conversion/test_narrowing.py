import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.conversion.checkpoint import convert_checkpoint, read_checkpoint
from convert.conversion.narrowing import NARROWINGS, dithering
from convert.headers.header import read_header
from tests.support.tiny import tiny_adapter, tiny_folder

BF16 = NARROWINGS["BF16"]


def test_bf16_is_rounded_as_others_round_it():
    values = np.random.default_rng(0).normal(size=(99, 99)).astype(np.float32)
    values[0, :4] = 1 + 2**-8, 1 + 3 * 2**-8, -0.0, 1e30
    assert (BF16.bits(values.T) == values.T.astype(ml_dtypes.bfloat16).view("<u2")).all()
    assert BF16.is_finite(BF16.bits(values))


@pytest.mark.parametrize("bits", [0x7F800000, 0xFF800000, 0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF])
def test_what_is_no_number_stays_none(bits):
    values = np.full((8, 8), bits, "<u4").view("<f4")
    for narrowing in (BF16, dithering()):
        assert not narrowing.is_finite(narrowing.bits(values))


def stored(path):
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in tensors}


def test_a_weak_adapter_survives_in_a_bfloat16_base(tmp_path):
    model = tiny_folder(tmp_path / "model")
    weights = model / "model.safetensors"
    save_file({n: w.astype(ml_dtypes.bfloat16) for n, w in load_file(weights).items()}, weights)
    adapter = tiny_adapter(tmp_path / "adapter", model, lora_alpha=0.002)
    for name, merged in (("base", None), ("merged", adapter), ("again", adapter)):
        convert_checkpoint(model, merged, tmp_path / name, half="BF16")
    assert read_header(tmp_path / "merged").quantization == "BF16"
    assert (tmp_path / "merged").read_bytes() == (tmp_path / "again").read_bytes()
    base, merged = stored(tmp_path / "base"), stored(tmp_path / "merged")
    exact = {name: t.whole() for name, t in read_checkpoint(model, adapter)[2].items()}
    changed = [name for name in base if (base[name] != merged[name]).any()]
    assert changed == ["blk.0.attn_output.weight", "blk.1.attn_output.weight"]

    def share_kept(rounded):
        wanted = np.array([exact[name] - base[name] for name in changed])
        got = np.array([rounded[name] - base[name] for name in changed])
        return (got * wanted).sum() / (wanted * wanted).sum()

    assert share_kept({n: exact[n].astype(ml_dtypes.bfloat16) for n in changed}) < 0.6
    assert share_kept(merged) == pytest.approx(1, abs=0.1)
