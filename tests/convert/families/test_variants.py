"""Hybrids, experts and Gemma 4 from their configs alone, and on the way to a scan."""

import contextlib
import tracemalloc

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from convert.conversion.build import check_config
from convert.conversion.quantize import quantize
from convert.errors import UserError
from convert.families.interface import Unsupported
from tests.convert.conversion.test_build import LLAMA
from tests.support.mutations import damaged_json
from tests.support.reference import converted, load
from tests.support.tiny import END, GEMMA4, QWEN35, tiny_folder, tiny_gguf

EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 256}
OLMO3 = {"model_type": "olmo3"}
QWEN3_MOE = EXPERTS | {"model_type": "qwen3_moe", "norm_topk_prob": True}
QWEN35_MOE = QWEN35 | EXPERTS | {"model_type": "qwen3_5_moe_text"}
GEMMA4_MOE = GEMMA4 | EXPERTS | {"enable_moe_block": True, "top_k_experts": 2}
SIZES = LLAMA | {"num_hidden_layers": 2, "vocab_size": GEMMA4["vocab_size_per_layer_input"]}


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        (OLMO3, {"head_dim": 64}, "do not add up"),
        (OLMO3, {"rope_parameters": {"sliding_attention": {"rope_theta": 9}}}, "local layers"),
        (OLMO3, {"layer_types": ["chunked_attention"] * 2}, "'chunked_attention'"),
        (QWEN3_MOE, {"norm_topk_prob": False}, "add up to one"),
        (QWEN3_MOE, {"mlp_only_layers": [0]}, "only some of its layers"),
        (QWEN3_MOE, {"num_experts_per_tok": 4}, "fewer experts"),
        (QWEN35, {"linear_key_head_dim": 8}, "differ in size"),
        (QWEN35, {"linear_num_key_heads": 3}, "divide evenly"),
        (QWEN35, {"rms_norm_eps": 0.1}, "rms_norm_eps"),
        (QWEN35, {"layer_types": ["linear_attention"] * 2}, "only one of"),
        (GEMMA4, {"use_bidirectional_attention": "all"}, "bidirectional"),
        (GEMMA4, {"num_kv_shared_layers": 1}, "share keys and values"),
        (GEMMA4, {"per_layer_config": {"1": {"sliding_window": 8}}}, "own 'sliding_window'"),
        (GEMMA4, {"per_layer_config": {"01": {"head_dim": 8}}}, "differ in size"),
        (GEMMA4, {"vocab_size_per_layer_input": 9}, "per-layer embeddings"),
        (GEMMA4, {"enable_moe_block": True}, "does not give"),
    ],
)
def test_what_llama_cpp_would_compute_differently_is_refused(family, changes, message):
    check_config(SIZES | family)
    with pytest.raises(Unsupported, match=message):
        check_config(SIZES | family | changes)


@settings(max_examples=200)
@given(data=st.data(), family=st.sampled_from([OLMO3, QWEN3_MOE, QWEN35_MOE, GEMMA4_MOE]))
def test_a_damaged_config_is_sized_or_refused(data, family):
    with contextlib.suppress(UserError):
        assert check_config(data.draw(damaged_json(SIZES | family))).parameters > 0


@pytest.mark.parametrize("quant", ["Q8_0", "Q4_K_M"])
@pytest.mark.parametrize(
    "family", [OLMO3, QWEN3_MOE, QWEN35_MOE, GEMMA4_MOE], ids=lambda family: family["model_type"]
)
def test_a_quantized_model_loads_and_runs(family, quant, tmp_path):
    wide = {"hidden_size": 256, "intermediate_size": 256, "ending": "at-once"}
    out = tmp_path / "out.gguf"
    quantize(tiny_gguf(tmp_path / "f16.gguf", **family, **wide), out, quant, lambda *_: None)
    assert quant.removesuffix("_M") in {t.tensor_type.name for t in gguf.GGUFReader(out).tensors}
    llama = load(out, logits_all=True)
    llama.eval([1, 50])
    assert llama.scores[1].argmax() == END


def test_memory_stays_below_a_single_stack_of_experts(tmp_path):
    many = {"num_experts": 64, "moe_intermediate_size": 1024, "num_hidden_layers": 1}
    folder = tiny_folder(tmp_path / "model", **QWEN3_MOE | many)
    weights = load_file(folder / "model.safetensors")
    experts = "model.layers.0.mlp.experts"
    stack = np.stack([weights.pop(f"{experts}.{n}.down_proj.weight") for n in range(64)])
    save_file(weights | {f"{experts}.down_proj": stack}, folder / "model.safetensors")
    tracemalloc.start()
    converted(folder)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < stack.nbytes / 2
