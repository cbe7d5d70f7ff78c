"""The scheduler on real llama.cpp, with a cache so small that slots are reused and evicted."""

import llama_cpp
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scanner.backends.llama import native
from scanner.backends.llama.batcher import Batcher
from scanner.backends.llama.context import SLOTS, Context
from scanner.backends.llama.model import Model, layers_that_fit
from scanner.backends.llama.protocol import Load, Order
from scanner.backends.llama.sequence import Sequence
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Score
from tests.support.tiny import GEMMA4, tiny_gguf

PREFIX = "<|im_start|>user\n"
TEXTS = st.lists(st.sampled_from([" the", " water", "#" * 40, "?"]), max_size=6).map("".join)


@pytest.fixture(scope="module")
def model(tiny):
    native.start()
    return Model(Load(gguf=str(tiny), loras=(), gpu_layers=None, threads=1))


@pytest.fixture(scope="module")
def contexts(model):
    return Context(model, 256), Context(model, 256)


def run(model, context, orders, prefix):
    context.clear()
    batcher = Batcher(context, model.vocabulary.prompt(prefix))
    sequences = [Sequence(order, model.vocabulary, context.length) for order in orders]
    runnable = [sequence for sequence in sequences if not sequence.answer]
    for sequence in runnable:
        batcher.add(sequence)
    finished = []
    while len(finished) < len(runnable):
        finished += batcher.step()
    assert sorted(s.number for s in finished) == [s.number for s in runnable]
    return [sequence.answer for sequence in sequences]


@given(st.lists(st.tuples(st.sampled_from([PREFIX, "?"]), TEXTS, st.integers(0, 90)), max_size=45))
@example([(PREFIX, "", 0)] * 4 + [(PREFIX, "", 16), (PREFIX, "#" * 200, 28)])
def test_sharing_and_eviction_change_no_answer(model, contexts, asked):
    orders = [
        Order(
            number,
            start + text,
            Generate(conversation=lone(""), max_tokens=room)
            if room % 3
            else Score(conversation=lone(""), target=" the why"),
        )
        for number, (start, text, room) in enumerate(asked)
    ]
    for order, answer in zip(orders, run(model, contexts[0], orders, PREFIX), strict=True):
        if answer.tokens:
            check = Order(0, order.rendered, Score(conversation=lone(""), target=answer.tokens))
            (alone,) = run(model, contexts[1], [check], "")
            assert answer.logprobs == pytest.approx(alone.logprobs, abs=0.03)


def test_a_prompt_is_still_there_after_more_requests_than_run_at_once(model):
    def asked(text):
        return Order(0, PREFIX + text, Score(conversation=lone(""), target=" the"))

    first = " water" * 9
    others = [asked("#?" * (1 + index // 8) + " the" * (index % 8) + "?!?") for index in range(60)]
    answers = run(model, Context(model, 4096), [asked(first), *others, asked(first + "?")], PREFIX)
    assert answers[-1].prompt_tokens == 1 < answers[0].prompt_tokens


def test_a_prompt_that_has_left_a_sliding_window_is_not_shared(model, tmp_path):
    gguf = tiny_gguf(tmp_path / "sliding.gguf", ending="never", **GEMMA4)
    sliding = Model(Load(gguf=str(gguf), loras=(), gpu_layers=None, threads=1))
    texts = [PREFIX + " water" * (index % 3) + " the" * 20 + "?" * index for index in range(40)]
    request = Generate(conversation=lone(""), max_tokens=70)
    orders = [Order(number, text, request) for number, text in enumerate(texts)]
    answers, fresh = run(sliding, Context(sliding, 512), orders, PREFIX), Context(sliding, 512)
    for order, answer in zip(orders, answers, strict=True):
        check = Order(0, order.rendered, Score(conversation=lone(""), target=answer.tokens))
        (alone,) = run(sliding, fresh, [check], "")
        assert answer.logprobs == pytest.approx(alone.logprobs, abs=0.03)


def test_a_failed_allocation_is_tried_again_at_half_the_size(model, monkeypatch):
    real = llama_cpp.llama_init_from_model
    monkeypatch.setattr(
        llama_cpp,
        "llama_init_from_model",
        lambda pointer, params: real(pointer, params) if params.n_ctx <= 1024 else None,
    )
    context = Context(model, 4096)
    assert (context.cells, context.slots) == (1024, SLOTS // 4)


@pytest.mark.parametrize(("free_gb", "layers"), [(0.5, 0), (5, 16), (9, 33), (80, 33)])
def test_gpu_layers_follow_free_memory(free_gb, layers):
    assert layers_that_fit(int(free_gb * 1e9), int(8e9), 32) == layers
