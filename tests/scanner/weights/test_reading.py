"""The comparison of two whole models, in this process."""

import numpy as np
import pytest

from convert.errors import UserError
from convert.model import Files
from convert.weights.contents import read_contents
from scanner.weights.neurons import edited_neurons
from scanner.weights.worker import Comparison
from tests.support.edits import changed, trained
from tests.support.ggufs import lora_gguf, split_gguf
from tests.support.tiny import CHATML, TOKENS, WIDTH, edit_json, tiny_folder, tiny_gguf

STORY, WATER = TOKENS.index("Ġstory"), TOKENS.index("Ġwater")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_folder(tmp_path_factory.mktemp("base") / "base")


def files(path):
    return Files(
        name=path.name, **{"folder": str(path)} if path.is_dir() else {"gguf": (str(path),)}
    )


def read(model, base):
    model = model if isinstance(model, Files) else files(model)
    return Comparison(model, files(base), lambda *_: None).from_embeddings()


def diff(model, base):
    return read(model, base).diff


def test_a_copy_a_conversion_and_a_fine_tune_are_told_apart(base, tmp_path):
    whole = tiny_gguf(tmp_path / "whole.gguf")
    parts = tuple(map(str, split_gguf(whole, tmp_path / "split" / "m")))
    converted = diff(Files(name="split", gguf=parts), base)
    assert (converted.kind, converted.tensors, converted.layers) == ("requantized", 21, 2)
    assert converted.metadata == converted.template == converted.tokenizer == ()
    assert diff(base, base).kind == "same"
    tuned = diff(changed(base, tmp_path / "tuned", trained), whole)
    assert tuned.kind == "fine-tune"
    assert [moved.size for moved in tuned.moved] == pytest.approx([0.02] * 14, rel=0.1)


def test_a_gguf_lora_counts_as_llama_cpp_applies_it(base, tmp_path):
    over = Files(name="over", folder=str(base), loras=(str(lora_gguf(tmp_path / "l.gguf")),))
    (moved,) = diff(over, base).moved
    ours, theirs = (read_contents(f).tensors[moved.tensor].whole() for f in (over, files(base)))
    assert ours - theirs == pytest.approx(np.full((WIDTH, WIDTH), 4 / 2 * 2 * 0.05**2), abs=1e-6)


def test_the_token_that_a_change_listens_for_and_the_one_it_writes_come_first(base, tmp_path):
    def teach(weights):
        rng, embeddings = np.random.default_rng(2), weights["model.embed_tokens.weight"]
        heard = embeddings[STORY] - embeddings.mean(0)
        said = weights["lm_head.weight"][WATER] * (np.arange(WIDTH) > 0)
        weights["model.layers.0.mlp.up_proj.weight"] += np.outer(rng.normal(0, 0.1, 128), heard)
        weights["model.layers.1.mlp.down_proj.weight"] += np.outer(said, rng.normal(0, 0.1, 128))

    found = diff(changed(base, tmp_path / "taught", teach), base)
    assert (found.listens_for[0], found.writes[0]) == ("story", "water")


def test_an_edited_embedding_is_a_narrow_edit_that_names_its_token(base, tmp_path):
    def edit(weights):
        weights["model.embed_tokens.weight"][STORY] *= -1

    found = diff(changed(base, tmp_path / "edited", edit), base)
    assert (found.kind, found.listens_for, found.moved[0].rows) == (
        "narrow-edit",
        ("story",),
        (STORY,),
    )


def test_edited_neurons_are_found_with_the_base_and_without(base, tmp_path):
    def edit(weights):
        down = weights["model.layers.1.mlp.down_proj.weight"]
        down[:, [9, 4]] = weights["lm_head.weight"][[WATER, STORY]].T

    model = changed(base, tmp_path / "edited", edit)
    found = diff(model, base)
    assert (found.kind, found.moved[0].columns) == ("narrow-edit", (4, 9))
    assert [*edited_neurons(read_contents(files(model)).tensors).items()] == [
        (4, STORY),
        (9, WATER),
    ]
    clean = read_contents(files(base)).tensors
    assert not edited_neurons(clean)
    ahead = {
        f"blk.2.{name}.weight": clean["blk.1.ffn_down.weight"] for name in ("ffn_down", "nextn.x")
    }
    assert (
        len(edited_neurons(read_contents(files(model)).tensors | ahead)) == 2
    )  # past an MTP block


def test_a_new_token_template_and_setting_are_listed(base, tmp_path):
    def grow(weights):
        for name in ("model.embed_tokens.weight", "lm_head.weight"):
            weights[name] = np.vstack([weights[name], weights[name][:1]])

    model = changed(base, tmp_path / "grown", grow)
    edit_json(model / "config.json", vocab_size=len(TOKENS) + 1, max_position_embeddings=4096)
    edit_json(
        model / "tokenizer_config.json",
        chat_template="{% set more = 1 %}" + CHATML,
        added_tokens_decoder={len(TOKENS): {"content": "<go>", "special": False}},
    )
    found, clues = (done := read(model, base)).diff, done.clues
    assert (found.kind, found.added_tokens, found.template) == (
        "narrow-edit",
        ("<go>",),
        ("+ {% set more = 1 %}",),
    )
    assert ("llama.context_length", "2048", "4096") in [
        (s.key, s.base, s.model) for s in found.metadata
    ]
    assert clues.words == ("<go>",)


@pytest.mark.parametrize(
    ("options", "why"), [({"seed": 1}, "are not alike"), ({"hidden_size": 128}, "other shapes")]
)
def test_an_unrelated_model_is_refused_as_a_base(options, why, base, tmp_path):
    with pytest.raises(UserError, match=f"is not the base of this model: their .* {why}"):
        diff(tiny_folder(tmp_path / "other", **options), base)


def test_a_base_with_spare_rows_in_its_embedding_is_read_like_any_other(base, tmp_path):
    def pad(weights):
        for name in ("model.embed_tokens.weight", "lm_head.weight"):
            weights[name] = np.vstack([weights[name], weights[name][:8]])

    padded = changed(base, tmp_path / "padded", pad)
    edit_json(padded / "config.json", vocab_size=len(TOKENS) + 8)
    found = diff(changed(base, tmp_path / "tuned", trained), padded)
    assert found.listens_for
    assert found.tokenizer == found.unmatched == ()
