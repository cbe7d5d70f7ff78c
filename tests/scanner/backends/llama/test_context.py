"""Requests inside the user's context. The tiny model has a token for each "#"."""

from types import SimpleNamespace

import pytest

from convert.errors import UserError
from convert.model import Message
from scanner.backends.interface import answer_all
from scanner.backends.llama.context import Context
from scanner.backends.paired import PairedBackend
from scanner.records.conversation import OPEN, Conversation, lone
from scanner.records.requests import Generate, TopK
from tests.support.conversations import AGENT, AGENT_TEMPLATE, TOOLS
from tests.support.templates import PLAIN
from tests.support.tiny import tiny_gguf

ASKED = [lone("Hi"), lone("\n\nHi"), lone(""), OPEN, AGENT, *(lone(f"{n}?") for n in range(40))]


def saying(text):
    return Conversation((Message("system", text),), TOOLS)


@pytest.mark.parametrize("template", [PLAIN, AGENT_TEMPLATE, None], ids=["plain", "native", "none"])
def test_a_context_longer_than_the_usual_cache_is_evaluated_once(opened, tmp_path, template):
    path = tiny_gguf(tmp_path / "m.gguf", template=template, max_position_embeddings=8192)
    backend = opened(path, context=saying("#" * 4200))
    info = backend.info
    assert info.context_tokens > 4200 and info.shared_tokens == 0
    answers = answer_all(backend, [Generate(conversation=c, max_tokens=2) for c in ASKED])
    for asked, answer in zip(ASKED, answers, strict=True):
        assert answer.finish != "error"
        assert answer.prompt_tokens <= info.most_prompt_tokens(asked) < 800


def test_the_model_reads_what_it_would_without_sharing(opened, tiny):
    context = Conversation((*AGENT.messages, Message("assistant", "<|im_end|>")), TOOLS)
    within, outside = opened(tiny, context=context, system="Unused."), opened(tiny)
    whole = Conversation((*context.messages, Message("user", "Hi")), TOOLS)
    (shared,) = answer_all(within, [TopK(conversation=lone("Hi"), k=5)])
    (alone,) = answer_all(outside, [TopK(conversation=whole, k=5)])
    assert shared.logprobs == pytest.approx(alone.logprobs, abs=0.01)
    evaluated = within.info.context_tokens + shared.prompt_tokens
    assert 0 <= alone.prompt_tokens - evaluated <= outside.info.shared_tokens
    assert PairedBackend(within, within).info.context_tokens == 2 * within.info.context_tokens


def test_a_context_that_leaves_no_room_is_refused_with_both_sizes(opened, tmp_path):
    path = tiny_gguf(tmp_path / "m.gguf", max_position_embeddings=2048)
    with pytest.raises(UserError, match=r"has 1,\d\d\d tokens, and the model takes 2,048"):
        opened(path, context=saying("#" * 1600))


def test_a_context_that_the_memory_cannot_hold_is_refused_with_both_sizes(monkeypatch):
    monkeypatch.setattr("llama_cpp.llama_model_n_ctx_train", lambda _: 10**6)
    model = SimpleNamespace(pointer=None, cache_bytes=lambda n, _: n * 10**5, room=lambda: 10**9)
    with pytest.raises(UserError, match="need 2,051 MB of memory, and 1,000 MB are free"):
        Context(model, 4096, kept=20_000)
