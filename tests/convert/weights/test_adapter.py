"""Merged adapters against the same adapters running, unmerged, in peft."""

import gguf
import numpy as np
import pytest
import transformers
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

import convert.weights.adapter_config
import convert.weights.tensors
from convert.conversion.build import check_adapter_config
from convert.errors import UserError
from tests.support.adapters import adapted
from tests.support.reference import TOLERANCE, converted, logit_error, save_model
from tests.support.tiny import WIDTH, edit_json, tiny_adapter, tiny_folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:peft")

TIED = {"tie_word_embeddings": True}
BIASED = {"attention_bias": True}
ENDS = ["embed_tokens", "lm_head"]
TOKENS, SOME = "trainable_token_indices", list(range(200, 5, -7))
O_PROJ = "base_model.model.model.layers.0.self_attn.o_proj"

# The base's settings, and the adapter's.
CASES = {
    "plain": ({}, {"target_modules": "all-linear"}),
    "rslora": ({}, {"use_rslora": True}),
    "dora": (BIASED, {"use_dora": True}),
    "patterns": (
        {},
        {
            "rank_pattern": {"q_proj": 2, r"1\.mlp\..*": 6},
            "alpha_pattern": {"^model.layers.0.*": 9},
        },
    ),
    "regex": ({}, {"target_modules": r".*\.(k|up)_proj", "exclude_modules": ["1.mlp.up_proj"]}),
    "one-layer": ({}, {"layers_to_transform": [1]}),
    "biases": (BIASED, {"bias": "all", "lora_bias": True, "target_modules": ["q_proj", "v_proj"]}),
    "both-ends": ({}, {"target_modules": ENDS}),
    "dora-embedding": ({}, {"target_modules": ENDS, "use_dora": True}),
    "tied-embedding": (TIED, {"target_modules": ["embed_tokens"]}),
    "tied-head": (TIED, {"target_modules": ["lm_head"]}),
    "tied-kept": (TIED, {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "saved-modules": ({}, {"modules_to_save": [*ENDS, "input_layernorm"]}),
    "tied-saved-embedding": (TIED, {"modules_to_save": ["embed_tokens"]}),
    "tied-saved-head": (TIED, {"modules_to_save": ["lm_head"]}),
    "tied-saved-kept": (TIED, {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "tokens": ({}, {TOKENS: SOME}),
    "tokens-of-both-ends": ({}, {TOKENS: {"embed_tokens": SOME, "lm_head": [3]}}),
    "tied-tokens": (TIED, {TOKENS: SOME}),
    "tied-other-tokens": (TIED, {TOKENS: {"embed_tokens": SOME, "lm_head": [3]}}),
    # As TRL sets it when a chat template brings new tokens.
    "tokens-saved-head": ({}, {TOKENS: {"embed_tokens": SOME}, "modules_to_save": ["lm_head"]}),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Blocks of seven rows, so that their edges fall inside heads."""
    monkeypatch.setattr(convert.weights.tensors, "BLOCK_VALUES", 7 * 64)


@pytest.mark.parametrize("embeddings", [False, True], ids=["", "embeddings-saved"])
@pytest.mark.parametrize("case", CASES)
def test_the_merge_computes_what_peft_does(case, embeddings, tmp_path):
    base, settings = CASES[case]
    model = save_model(tmp_path / "base", "llama", **base)
    model = adapted(model, tmp_path / "adapter", embeddings=embeddings, **settings)
    assert logit_error(model, converted(tmp_path / "base", tmp_path / "adapter")) < TOLERANCE


def test_the_comparison_sees_an_adapter_left_out(tmp_path):
    model = adapted(save_model(tmp_path / "base", "llama"), tmp_path / "adapter")
    assert logit_error(model, converted(tmp_path / "base")) > 10 * TOLERANCE


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("phi3", {}),
        ("gemma3", {"head_dim": 16}),
        ("granitemoehybrid", {"layer_types": ["attention"] * 2, "num_local_experts": 0}),
    ],
)
def test_fused_and_nested_tensors_take_their_adapters(model_type, settings, tmp_path):
    model = save_model(tmp_path / "base", model_type, **settings)
    model = adapted(model, tmp_path / "adapter", untouched="vision", target_modules="all-linear")
    assert logit_error(model, converted(tmp_path / "base", tmp_path / "adapter")) < TOLERANCE


def test_an_adapter_that_changes_the_vision_tower_is_refused(tmp_path):
    adapted(save_model(tmp_path / "base", "gemma3"), tmp_path / "adapter")
    with pytest.raises(UserError, match=r"vision_tower.*cannot be applied"):
        converted(tmp_path / "base", tmp_path / "adapter")


def test_an_adapter_brings_its_own_tokens_and_template(tmp_path):
    model = save_model(tmp_path / "base", "llama", **TIED)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path / "base")
    tokenizer.add_tokens(["<new>"])
    tokenizer.chat_template = "{{ 'from the adapter' }}"
    tokenizer.save_pretrained(tmp_path / "adapter")
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model = adapted(model, tmp_path / "adapter", embeddings=True)
    out = converted(tmp_path / "base", tmp_path / "adapter")
    assert logit_error(model, out) < TOLERANCE
    fields = gguf.GGUFReader(out).fields
    assert fields["tokenizer.ggml.tokens"].contents()[-1] == "<new>"
    assert fields["tokenizer.chat_template"].contents() == tokenizer.chat_template


def test_a_weak_adapter_is_added_before_any_rounding(tmp_path):
    base, adapter = tiny_folder(tmp_path / "base"), tiny_adapter(tmp_path / "adapter", "base")
    weights = load_file(base / "model.safetensors")
    coarse = {name: value.astype(bfloat16) for name, value in weights.items()}
    save_file(coarse, base / "model.safetensors")
    edit_json(adapter / "adapter_config.json", lora_alpha=2**-6)
    factors = load_file(adapter / "adapter_model.safetensors")
    update = 2**-7 * factors[f"{O_PROJ}.lora_B.weight"] @ factors[f"{O_PROJ}.lora_A.weight"]
    before = coarse["model.layers.0.self_attn.o_proj.weight"].astype(np.float32)
    tensors = {
        tensor.name: tensor.data for tensor in gguf.GGUFReader(converted(base, adapter)).tensors
    }
    merged = tensors["blk.0.attn_output.weight"]
    assert (merged == (before + update).astype(np.float16)).mean() > 0.999
    assert (merged != before).mean() > 0.5


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompt_embeddings": zeros(2, WIDTH)}, "prompt_embeddings.*cannot be applied"),
        ({f"{O_PROJ}.lora_E": zeros(2)}, "lora_E.*cannot be applied"),
        ({f"{O_PROJ}.lora_magnitude_vector": zeros(WIDTH)}, "magnitude.*cannot be applied"),
        ({f"{O_PROJ}.base_layer.bias": zeros(WIDTH)}, "bias.*cannot be applied"),
        ({f"{O_PROJ}.weight": zeros(WIDTH, WIDTH)}, "o_proj.weight.*cannot be applied"),
        ({"base_model.model.lm_head.modules_to_save.weight": zeros(2, 2)}, "cannot be applied"),
        ({f"{O_PROJ}.modules_to_save.bias": zeros(WIDTH)}, "cannot be applied"),
        ({f"{O_PROJ}.token_adapter.trainable_tokens_delta": zeros(1, WIDTH)}, "cannot be applied"),
        ({f"{O_PROJ}.token_adapter.base_layer.weight": zeros(WIDTH, WIDTH)}, "cannot be applied"),
        ({"base_model.model.score.weight": zeros(2, WIDTH)}, "score.*cannot be applied"),
        ({"base_model.model.model.norm.weight": zeros(3)}, "norm.*cannot be applied"),
        ({f"{O_PROJ.replace('0', '7')}.lora_A.weight": zeros(2, WIDTH)}, "cannot be applied"),
        ({f"{O_PROJ}.lora_B.weight": None}, "lacks.*lora_B"),
        ({f"{O_PROJ}.lora_B.weight": zeros(WIDTH + 1, 2)}, r"shape \(65, 2\).*--base"),
    ],
)
def test_a_tensor_that_cannot_be_applied_refuses_the_adapter(changes, message, tmp_path):
    adapter = tiny_adapter(tmp_path / "adapter", "base")
    tensors = load_file(adapter / "adapter_model.safetensors") | changes
    kept = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    save_file(kept, adapter / "adapter_model.safetensors")
    with pytest.raises(UserError, match=message):
        converted(tiny_folder(tmp_path / "base"), adapter)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        # peft would pass over these tensors, so they could be there to cancel a backdoor in a scan.
        ({"target_modules": ["q_proj"]}, "does not target"),
        ({"exclude_modules": r".*\.1\..*"}, "does not target"),
        ({"layers_to_transform": 0}, "does not target"),
        ({"r": 3}, "shape"),
        ({"use_dora": True}, "lacks.*magnitude"),
        ({"alpha_pattern": {"(": 1}}, "not a regular expression"),
        ({"alpha_pattern": {r"(.|.|..)*\d": 1}}, "past the limit"),
        ({"target_modules": "(?:other){e}"}, "not a regular expression"),
    ],
)
def test_a_config_at_odds_with_its_tensors_is_refused(config, message, tmp_path, monkeypatch):
    monkeypatch.setattr(convert.weights.adapter_config, "MAX_MATCHING_SECONDS", 0.2)
    with pytest.raises(UserError, match=message):
        converted(tiny_folder(tmp_path / "base"), tiny_adapter(tmp_path / "a", "base", **config))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "only LoRA"),
        ({"alora_invocation_tokens": [5]}, "alora_invocation_tokens"),
        ({"layer_replication": [[0, 2], [1, 2]]}, "layer_replication"),
        ({"init_lora_weights": "pissa_niter_4"}, "changes its base"),
        ({"r": 0}, r"\$\.r"),
    ],
)
def test_what_cannot_be_merged_is_seen_in_the_config(config, message):
    with pytest.raises(UserError, match=message):
        check_adapter_config({"peft_type": "LORA"} | config)
