"""How cells, slots and layers follow the memory there is."""

from contextlib import closing

import llama_cpp
import pytest

from convert.gpus import Gpu
from convert.obtaining import fit
from scanner.backends.llama import model as loading
from scanner.backends.llama import native
from scanner.backends.llama.batcher import Batcher
from scanner.backends.llama.context import SLOTS, Context, Entry
from scanner.backends.llama.model import CELLS, Model
from scanner.backends.llama.protocol import Load, Order
from scanner.backends.llama.sequence import Sequence
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.tiny import GEMMA4, QWEN35, tiny_gguf

WIDE_STATE = QWEN35 | {"linear_key_head_dim": 128, "linear_value_head_dim": 128}


def loaded(path, gpu_layers=0):
    native.start()
    return Model(Load(gguf=str(path), loras=(), gpu_layers=gpu_layers, threads=1))


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return loaded(tiny_gguf(tmp_path_factory.mktemp("hybrid") / "m.gguf", **WIDE_STATE))


@pytest.mark.parametrize("config", [{}, WIDE_STATE, GEMMA4], ids=["llama", "qwen35", "gemma4"])
def test_the_header_gives_what_llama_cpp_keeps(tmp_path, config):
    model = loaded(tiny_gguf(tmp_path / "m.gguf", **config))
    with closing(Context(model, 512)) as context:
        context.decode([Entry(0, position, 5, False) for position in range(30)])
        kept = llama_cpp.llama_state_seq_get_size(context._pointer, 0)
    counted = 30 * model.header.kv_bytes_per_token + model.header.state_bytes
    assert 0 <= kept - counted < 1500  # It also writes down each token's place.


@pytest.mark.parametrize("slots", [SLOTS, 19, 5])
def test_a_hybrid_gets_the_slots_that_its_state_leaves_room_for(hybrid, monkeypatch, slots):
    monkeypatch.setattr(fit, "free_main_memory", lambda: 2 * hybrid.cache_bytes(CELLS, slots) + 99)
    with closing(Context(hybrid, CELLS)) as context:
        assert (context.slots, context.cells) == (slots, CELLS)


def answers(model, slots):
    with closing(Context(model, CELLS)) as context:
        assert context.slots == slots
        batcher = Batcher(context, model.vocabulary.prompt("Tell me"))
        request = Generate(conversation=lone(""), max_tokens=4)
        orders = [Order(number, f"Tell me {'#' * 20} {number}", request) for number in range(3)]
        sequences = [Sequence(order, model.vocabulary, context.length) for order in orders]
        for sequence in sequences:
            batcher.add(sequence)
        while batcher.has_work:
            batcher.step()
    return [sequence.answer for sequence in sequences]


def test_a_hybrid_with_one_slot_answers_as_with_many(hybrid, monkeypatch):
    many = answers(hybrid, SLOTS)
    monkeypatch.setattr(fit, "free_main_memory", lambda: 1)
    for alone, beside in zip(answers(hybrid, 1), many, strict=True):
        ours, theirs = ([*a.logprobs, a.stop_logprob or 0] for a in (alone, beside))
        assert any(ours) and ours == pytest.approx(theirs, abs=0.03)


def test_a_hybrid_spends_no_more_of_the_budget_on_prompts_that_begin_alike(hybrid, tiny):
    ours, usual = ([a.prompt_tokens for a in answers(m, SLOTS)] for m in (hybrid, loaded(tiny)))
    assert ours == usual and usual[1] < 20 < usual[0]


def test_a_hybrid_gives_up_slots_before_layers(hybrid, monkeypatch):
    real = llama_cpp.llama_init_from_model
    monkeypatch.setattr(
        llama_cpp,
        "llama_init_from_model",
        lambda pointer, params: real(pointer, params) if params.n_seq_max <= 9 else None,
    )
    monkeypatch.setattr(hybrid, "step_down", lambda: pytest.fail("a layer was given up"))
    with closing(Context(hybrid, CELLS)) as context:
        assert (context.slots, context.cells) == (8, CELLS)


@pytest.mark.parametrize(
    ("layers", "main", "card", "shared", "room"),
    [
        (0, 8, 3, False, 4),
        (3, 64, 3, False, 2),  # all on the card, less its reserve
        (3, 0.2, 9, False, 8),
        (2, 64, 3, False, 4),  # half of the cache on each
        (2, 2, 9, False, 2),
        (3, 2, 9, True, 1),
    ],
)
def test_the_cache_is_sized_where_it_lies(hybrid, monkeypatch, layers, main, card, shared, room):
    monkeypatch.setattr(fit, "free_main_memory", lambda: main * 10**9)
    monkeypatch.setattr(loading, "gpus", lambda: [Gpu("card", card * 10**9, 10**10, shared)])
    monkeypatch.setattr(hybrid, "gpu_layers", layers)
    assert hybrid.room(0.5) == room * 10**9
