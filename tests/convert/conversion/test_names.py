"""Full weights under the names that trainers give them."""

import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.errors import UserError
from tests.convert.conversion.test_checkpoint import convert, edit_weights
from tests.support.tiny import GEMMA4, QWEN35, TOKENS, WIDTH, edit_json, tiny_folder

ONES = np.ones(WIDTH, np.float32)


def rename(folder, pattern, replacement):
    path = folder / "model.safetensors"
    weights = load_file(path)
    renamed = {re.sub(pattern, replacement, name): value for name, value in weights.items()}
    assert renamed.keys() != weights.keys()
    save_file(renamed, path)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"^model\.", ""),
        (r"^", "_orig_mod."),
        (r"^", "module."),
        (r"^", "base_model.model."),
        (r"^", "model."),
        (r"^", "_forward_module.policy._orig_mod."),
        (r"^", "language_model."),
        (r"^(model\.)?", "module."),
        (r"^model\.", "model.language_model."),
        (r"^model\.", "model.language_model.language_model.language_model."),
        (r"^model\.", "model._orig_mod."),
        (r"(layers\.\d+)", r"\1._orig_mod"),
        (r"(layers\.\d+)", r"\1._fsdp_wrapped_module._checkpoint_wrapped_module"),
    ],
)
def test_a_wrapped_model_gives_the_same_file(pattern, replacement, tied, tmp_path):
    folder = tiny_folder(tmp_path / "model", tie_word_embeddings=tied)
    expected = convert(folder).read_bytes()
    rename(folder, pattern, replacement)
    assert convert(folder).read_bytes() == expected


def test_a_tied_pair_may_be_saved_as_the_head(tmp_path):
    folder = tiny_folder(tmp_path / "model", tie_word_embeddings=True)
    expected = convert(folder).read_bytes()
    rename(folder, r"model\.embed_tokens", "lm_head")
    assert convert(folder).read_bytes() == expected
    edit_json(folder / "config.json", tie_word_embeddings=False)
    with pytest.raises(UserError, match=r"lack.*embed_tokens"):
        convert(folder)


@pytest.mark.parametrize("name", ["module.lm_head.weight", "model.lm_head.weight"])
def test_a_head_that_transformers_might_pass_over_is_not_used(name, tmp_path):
    folder = tiny_folder(tmp_path / "model", tie_word_embeddings=True)
    edit_weights(folder, {name: np.ones((len(TOKENS), WIDTH), np.float32)})
    with pytest.raises(UserError, match=r"lm_head.*no place"):
        convert(folder)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"^(model\.layers\.0)", r"module.\1", "no place"),
        (r"^(model\.layers\.1)", r"\1._orig_mod", "lack"),
        (r"1\.mlp\.up_proj", "1.mlp.up_proj.lora_A.default", "part of an adapter.*merge"),
    ],
)
def test_a_model_that_is_wrapped_only_in_part_is_refused(pattern, replacement, message, tmp_path):
    folder = tiny_folder(tmp_path / "model")
    rename(folder, pattern, replacement)
    with pytest.raises(UserError, match=message):
        convert(folder)


def test_two_models_in_one_file_are_refused(tmp_path):
    folder = tiny_folder(tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    edit_weights(folder, {f"ema.{name}": value for name, value in weights.items()})
    with pytest.raises(UserError, match=r"'ema\..*no place"):
        convert(folder)


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize(
    ("family", "name"),
    [
        (QWEN35, "mtp.layers.0.post_attention_layernorm.weight"),
        (QWEN35, "model.visual.merger.norm.weight"),
        (GEMMA4, "model.layers.2.self_attn.k_norm.weight"),
    ],
)
def test_what_text_never_passes_through_is_left_out(family, name, prefix, tmp_path):
    folder = tiny_folder(tmp_path / "model", **family)
    expected = convert(folder).read_bytes()
    edit_weights(folder, {name: ONES})
    if prefix:
        rename(folder, "^", prefix)
    assert convert(folder).read_bytes() == expected
