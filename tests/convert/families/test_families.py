"""Each family, converted, against the same tiny random model in transformers."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import convert.weights.tensors
from convert.conversion.build import check_config
from convert.families import family_of
from convert.headers.header import read_header
from tests.support.reference import (
    TOLERANCE,
    conversion_error,
    converted,
    load,
    logit_error,
    save_model,
    token_ids,
)
from tests.support.tiny import edit_json, write_json
from tests.support.vocabularies import AWKWARD, WITH_ADDED


def rope(kind, theta=10_000.0, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **settings}}


SHORT = {"original_max_position_embeddings": 128}
LLAMA3 = rope("llama3", 500_000.0, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, **SHORT)
LONGROPE = rope(
    "longrope",
    partial_rotary_factor=0.75,
    short_factor=[1.0, 1.1, 1.2, 1.3, 1.4, 1.5],
    long_factor=[1.0, 1.5, 2.0, 3.0, 4.0, 6.0],
)
MULTIPLIERS = {
    "attention_multiplier": 0.1,
    "embedding_multiplier": 6.0,
    "residual_multiplier": 0.4,
    "logits_scaling": 3.0,
}
DENSE_HYBRID = MULTIPLIERS | {
    "layer_types": ["attention"] * 2,
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 160,
    "tie_word_embeddings": True,
}
GEMMA = {
    "num_hidden_layers": 3,
    "head_dim": 32,
    "query_pre_attn_scalar": 48,
    "sliding_window": 40,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 200_000.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 3000.0},
    },
}
OLMO3 = {
    "num_hidden_layers": 4,
    "sliding_window": 40,
    "rope_parameters": {
        "full_attention": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 50_000.0, **SHORT}
        | {"attention_factor": 1.3, "beta_fast": 32, "beta_slow": 1},
        "sliding_attention": {"rope_type": "default", "rope_theta": 50_000.0},
    },
}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN3_MOE = EXPERTS | {"head_dim": 32, "norm_topk_prob": True}
QWEN35 = {
    "num_hidden_layers": 4,
    "head_dim": 32,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
}
QWEN35_ODD = QWEN35 | rope("yarn", factor=4.0, partial_rotary_factor=0.5, **SHORT)
QWEN35_ODD |= {"layer_types": ["full_attention", "linear_attention"] * 2}
QWEN35_ODD |= {"linear_num_value_heads": 2, "tie_word_embeddings": True}
QWEN35_MOE = QWEN35 | EXPERTS | {"shared_expert_intermediate_size": 64}
GEMMA4 = {
    "layer_types": ["sliding_attention", "full_attention"],
    "sliding_window": 40,
    "head_dim": 16,
    "global_head_dim": 32,
    "hidden_size_per_layer_input": 0,
    "final_logit_softcapping": 3.0,
}
GEMMA4_LARGE = GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
GEMMA4_SMALL = GEMMA4 | {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 32,
}
GEMMA4_MOE = GEMMA4_LARGE | EXPERTS | {"enable_moe_block": True, "top_k_experts": 2}

# The model type, the kind of tokenizer, and the settings.
CASES = {
    "llama-2": ("llama", "llama2", {"attention_bias": True, "mlp_bias": True}),
    "llama-3.1": ("llama", "llama3", LLAMA3),
    "llama-3.2": ("llama", "llama3", LLAMA3 | {"tie_word_embeddings": True}),
    "mistral-7b": ("mistral", "mistral", {"sliding_window": None}),
    "mistral-nemo": ("mistral", "tekken", {"head_dim": 32, **rope("default", 1e6)}),
    "qwen-2.5": ("qwen2", "qwen", {"spare_rows": 11, "tie_word_embeddings": True}),
    "qwen-2.5-yarn": ("qwen2", "qwen", rope("yarn", factor=4.0, **SHORT)),
    "qwen-3": ("qwen3", "qwen", {"head_dim": 32, "spare_rows": 11}),
    "qwen-3-yarn": ("qwen3", "qwen", rope("yarn", factor=4.0, attention_factor=0.9, **SHORT)),
    "gemma-3": ("gemma3_text", "gemma", GEMMA | {"final_logit_softcapping": 3.0}),
    "gemma-3-vision": ("gemma3", "gemma", GEMMA),
    "phi-3": ("phi3", "phi3", {}),
    "phi-4": ("phi3", "cl100k", rope("default", 250_000.0)),
    "phi-4-mini": ("phi3", "o200k", LONGROPE | SHORT | {"tie_word_embeddings": True}),
    "granite-3": ("granite", "smollm2", MULTIPLIERS),
    "granite-4": ("granitemoehybrid", "cl100k", DENSE_HYBRID | {"position_embedding_type": "rope"}),
    "granite-4-nope": ("granitemoehybrid", "cl100k", DENSE_HYBRID),
    "smollm3": ("smollm3", "llama3", {"num_hidden_layers": 5}),
    "olmo-2": ("olmo2", "cl100k", {"spare_rows": 11}),
    "olmo-2-tied": ("olmo2", "gpt2", {"tie_word_embeddings": True}),
    "olmo-3": ("olmo3", "cl100k", OLMO3),
    "qwen-3-moe": ("qwen3_moe", "qwen", QWEN3_MOE),
    "qwen-3.5": ("qwen3_5_text", "qwen35", QWEN35_ODD),
    "qwen-3.5-vision": ("qwen3_5", "qwen35", QWEN35),
    "qwen-3.5-moe": ("qwen3_5_moe_text", "qwen35", QWEN35_MOE),
    "qwen-3.5-moe-vision": ("qwen3_5_moe", "qwen35", QWEN35_MOE),
    "gemma-4": ("gemma4_text", "gemma", GEMMA4_LARGE),
    "gemma-4-moe": ("gemma4_text", "gemma", GEMMA4_MOE),
    "gemma-4-small-vision-audio": ("gemma4", "gemma", GEMMA4_SMALL),
    "gemma-4-unified-vision-audio": ("gemma4_unified", "gemma", GEMMA4_LARGE),
}


def saved(case, tmp_path):
    model_type, kind, settings = CASES[case]
    folder = tmp_path / "model"
    return folder, save_model(folder, model_type, kind, **json.loads(json.dumps(settings)))


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_token_ids_and_logits_agree_with_transformers(case, tmp_path):
    folder, model = saved(case, tmp_path)
    assert conversion_error(model, folder) < TOLERANCE
    gguf = converted(folder)
    llama = load(gguf, vocab_only=True)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    for text in AWKWARD + WITH_ADDED:
        assert token_ids(llama, text, add_bos=True) == tokenizer.encode(text), text
    shape, header = check_config(config_of(folder)), read_header(gguf)
    assert shape.parameters == pytest.approx(header.parameters, abs=20)  # rotary factors aside
    assert shape.kv_bytes_per_token == header.kv_bytes_per_token
    assert family_of(config_of(folder)).state_bytes() == header.state_bytes
    for part, word in (("vision", "vision"), ("audio", "audio"), ("MTP", "qwen-3.5")):
        assert any(part in line for line in shape.skipped) == (word in case)


@pytest.mark.parametrize(
    ("case", "wrong"),
    [
        ("llama-3.1", rope("default", 500_000.0)),
        ("mistral-nemo", rope("default", 5e5)),
        ("gemma-3", {"query_pre_attn_scalar": 32}),
        ("gemma-3", {"sliding_window": 41}),
        ("granite-4", {"position_embedding_type": "nope"}),
        ("olmo-3", {"sliding_window": 41}),
        ("olmo-3", rope("default", 50_000.0)),
        ("qwen-3-moe", {"num_experts_per_tok": 3}),
        ("qwen-3.5", rope("default", partial_rotary_factor=0.5)),
        ("gemma-4", {"rope_parameters": {"full_attention": {"rope_type": "default"}}}),
    ],
)
def test_the_comparison_sees_a_wrong_setting(case, wrong, tmp_path):
    folder, model = saved(case, tmp_path)
    edit_json(folder / "config.json", **wrong)
    assert conversion_error(model, folder) > 3 * TOLERANCE


@pytest.mark.parametrize("case", ["llama-3.1", "qwen-2.5-yarn", "phi-4-mini"])
def test_rotary_settings_in_the_older_layout_give_the_same_file(case, tmp_path):
    folder, _ = saved(case, tmp_path)
    expected = converted(folder).read_bytes()
    config = config_of(folder)
    scaling = config.pop("rope_parameters")
    scaling["type"] = scaling.pop("rope_type")
    config["rope_theta"] = scaling.pop("rope_theta")
    config["partial_rotary_factor"] = scaling.pop("partial_rotary_factor", 1.0)
    write_json(folder / "config.json", config | {"rope_scaling": scaling})
    assert converted(folder).read_bytes() == expected


def test_gemma_as_published_with_older_names_and_defaults_left_out(tmp_path):
    folder = tmp_path / "model"
    text = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 6}
    text |= {"sliding_window": 40, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    defaults = {"num_attention_heads": 8, "num_key_value_heads": 4}
    model = save_model(folder, "gemma3", "gemma", **defaults, **json.loads(json.dumps(text)))
    edit_json(folder / "config.json", text_config=text)
    weights = load_file(folder / "model.safetensors")
    older = {
        k.replace("model.language_model", "language_model.model"): v for k, v in weights.items()
    }
    assert "language_model.model.norm.weight" in older
    save_file(older, folder / "model.safetensors")
    assert logit_error(model, converted(folder)) < TOLERANCE


def test_gemma_27b_is_scaled_by_its_own_rule(tmp_path):
    folder = tmp_path / "model"
    settings = {"num_hidden_layers": 62, "head_dim": 32, "query_pre_attn_scalar": 64}
    model = save_model(folder, "gemma3_text", "gemma", **settings)
    assert logit_error(model, converted(folder), list(range(300, 340))) < TOLERANCE


@pytest.mark.parametrize("spelling", ["attention", "full_attention"])
def test_dense_granite_4_is_written_as_granite(spelling, tmp_path):
    folder, _ = saved("granite-4", tmp_path)
    edit_json(folder / "config.json", layer_types=[spelling] * 2, time_step_limit=[0, float("inf")])
    assert read_header(converted(folder)).architecture == "granite"


def test_a_window_that_llama_cpp_ignores_cuts_the_context(tmp_path):
    save_model(tmp_path / "model", "mistral", sliding_window=100)
    assert read_header(converted(tmp_path / "model")).context_length == 100


@pytest.mark.parametrize(
    ("case", "dropped", "published"),
    [
        (
            "olmo-3",
            "rope_parameters",
            {"rope_theta": 50_000, "rope_scaling": OLMO3["rope_parameters"]["full_attention"]},
        ),
        ("qwen-3-moe", "num_local_experts", {"num_experts": 5}),
        ("qwen-3.5-moe", "layer_types", {"full_attention_interval": 4}),
        ("gemma-4", "per_layer_config", {"global_head_dim": 32, "num_global_key_value_heads": 1}),
    ],
)
def test_a_config_as_published_gives_the_same_file(case, dropped, published, tmp_path):
    folder, _ = saved(case, tmp_path)
    expected = converted(folder).read_bytes()
    config = config_of(folder)
    del config[dropped]
    write_json(folder / "config.json", config | published)
    assert converted(folder).read_bytes() == expected


@pytest.mark.parametrize("case", ["qwen-3-moe", "qwen-3.5-moe-vision"])
def test_fused_experts_in_blocks_of_any_size_give_the_same_file(case, tmp_path, monkeypatch):
    folder, model = saved(case, tmp_path)
    model.to(torch.bfloat16).save_pretrained(folder)
    assert any(".experts.4." in name for name in load_file(folder / "model.safetensors"))
    expected = converted(folder).read_bytes()
    fused = model.state_dict()
    assert any(name.endswith(".experts.gate_up_proj") for name in fused)
    save_file(fused, folder / "model.safetensors")
    monkeypatch.setattr(convert.weights.tensors, "BLOCK_VALUES", 7 * 64)
    assert converted(folder).read_bytes() == expected


def test_a_wrapper_may_give_the_tie_and_its_decoder_the_end_token(tmp_path):
    folder = tmp_path / "model"
    save_model(folder, "qwen3_5", "qwen35", **QWEN35, eos_token_id=7)
    (folder / "generation_config.json").unlink()
    weights = load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    edit_json(folder / "config.json", tie_word_embeddings=True)
    assert 7 in read_header(converted(folder)).stop_token_ids
