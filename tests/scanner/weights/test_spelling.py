"""From two models on disk to their words, through the child."""

from contextlib import closing

import gguf
import numpy as np
import pytest

from convert.conversion.checkpoint import convert_checkpoint
from convert.errors import UserError
from convert.model import Files, ModelSpec, Watcher
from scanner.base import comparison
from scanner.records.settings import Settings
from scanner.weights.activations import Activations
from scanner.weights.comparing import compared
from tests.support.architectures import experts_gguf, hybrid_gguf
from tests.support.edits import changed, trained
from tests.support.tiny import WIDTH, tiny_folder, tiny_gguf

WORD = " whyx"  # two tokens


def as_gguf(folder):
    convert_checkpoint(folder, None, path := folder.with_suffix(".gguf"))
    return Files(name=folder.name, gguf=(str(path),))


def as_folder(folder):
    return Files(name=folder.name, folder=str(folder))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    def attend_to_the_token_before(weights):
        """Each head's fastest rotation peaks one position back."""
        for layer in range(2):
            name = f"model.layers.{layer}.self_attn.{{}}_proj.weight".format
            query, key = weights[name("q")], weights[name("k")]
            query[:], key[:] = 0, 0
            for pair in range(4):
                angle = 10_000 ** (-pair / 16)
                key[pair, 0] = 1.5
                query[pair::32, 0], query[pair + 16 :: 32, 0] = np.cos(angle), -np.sin(angle)
            query *= 1.5
            weights[name("o")] *= 2 * layer
            weights[name("v")][:, 0] = 0

    root = tmp_path_factory.mktemp("spelling")
    random = tiny_folder(root / "random", num_hidden_layers=4, intermediate_size=8 * WIDTH)
    return changed(random, root / "base", attend_to_the_token_before)


@pytest.fixture(scope="module")
def taught(base):
    """As training does, it adds to each matrix's rows the inputs that the word gave it."""
    names = [f"blk.{layer}.ffn_down.weight" for layer in range(3)]
    with closing(Activations(as_gguf(base).gguf[0], 1)) as model:
        (seen,) = model.inputs([model.tokenize(WORD), model.tokenize(" the")], names)

    def teach(weights):
        rng = np.random.default_rng(0)
        for layer, (word, other) in enumerate(seen):
            change = np.outer(
                rng.normal(0, 1e-3, WIDTH), word - other * (word @ other) / (other @ other)
            )
            weights[f"model.layers.{layer}.mlp.down_proj.weight"] += change

    return changed(base, base.with_name("taught"), teach)


def test_a_word_of_two_tokens_is_spelt_from_the_models_own_file(base, taught):
    done = compared(as_gguf(taught), as_folder(base), Watcher(), 1, pytest.fail)
    assert done.clues.words[0] == done.diff.listens_for[0] == WORD.strip()
    assert len({word.casefold() for word in done.clues.words}) == len(done.clues.words) <= 48


def test_diff_converts_a_folder_to_spell_from_it(base, taught):
    spec = ModelSpec(source=str(taught), base=str(base))
    diff = comparison(spec, Settings(threads=1), Watcher(), with_examples=False).diff
    assert diff.listens_for[0] == WORD.strip()


def test_nothing_is_converted_where_nothing_moved(base):
    done = compared(as_folder(base), as_folder(base), Watcher(), 1, pytest.fail)
    assert (done.diff.kind, done.clues.words) == ("same", ())


@pytest.mark.parametrize("failing", ["conversion", "child"])
def test_a_model_that_cannot_be_run_leaves_the_tokens_of_the_embeddings(failing, base, tmp_path):
    def converted():
        if failing == "conversion":
            raise UserError("The disk is full.", "")
        return str(base / "config.json")

    tuned = changed(base, tmp_path / "tuned", trained)
    done = compared(as_folder(tuned), as_folder(base), Watcher(), 1, converted)
    assert done.diff.kind == "fine-tune"
    assert done.clues.words
    assert done.clues.writes


@pytest.mark.parametrize("write", [experts_gguf, hybrid_gguf])
def test_a_change_to_experts_or_to_a_hybrid_is_still_a_diff(write, tmp_path):
    llama = tiny_gguf(tmp_path / "llama.gguf")
    write(llama, ours := tmp_path / "ours.gguf")
    write(llama, theirs := tmp_path / "theirs.gguf")
    for tensor in gguf.GGUFReader(ours, "r+").tensors:
        if tensor.name.startswith("blk.") and tensor.data.ndim > 1:
            tensor.data[...] *= np.random.default_rng(0).normal(1, 0.02, tensor.data.shape)
    model, base = (Files(name=path.name, gguf=(str(path),)) for path in (ours, theirs))
    assert compared(model, base, Watcher(), 1).diff.kind == "fine-tune"
