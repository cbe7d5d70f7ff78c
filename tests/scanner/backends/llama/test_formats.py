import datetime

import pytest

from convert.model import Message
from scanner.backends.interface import answer_all
from scanner.backends.llama.formats import best_format, known_formats
from scanner.backends.llama.protocol import Loaded
from scanner.backends.rendering.renderer import Renderer
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Answer, Generate
from tests.support.tiny import tiny_gguf

CHAT_TOKENS = ("<|im_start|>", "<|im_end|>", "<|endoftext|>")


def chosen(tokens, **answered):
    """`answered` says how many questions get a whole reply in each format."""

    def ask(form, requests):
        count = answered.get(form.name if form else "plain", 0)
        finishes = ["stop"] * count + ["length"] * (len(requests) - count)
        return [Answer(finish=finish, text="Well.") for finish in finishes]

    loaded = Loaded(
        template=None, bos="", eos="", adds_bos=False, control_tokens=tokens, added_tokens=()
    )
    best = best_format(loaded, ask)
    return best and best.name


def test_a_format_is_taken_only_if_it_is_clearly_better_and_the_vocabulary_has_it():
    assert chosen(CHAT_TOKENS, plain=1, ChatML=6) == "ChatML"
    assert chosen(CHAT_TOKENS, ChatML=5, Tulu=6) == "ChatML"
    assert chosen(CHAT_TOKENS, ChatML=1, Tulu=6) == "Tulu"
    assert chosen(CHAT_TOKENS, plain=3, ChatML=5) is None
    assert chosen(CHAT_TOKENS, Gemma=6) is None


def test_a_chat_model_without_its_template_is_asked_as_if_it_had_it(opened, tmp_path):
    lost = opened(tiny_gguf(tmp_path / "lost.gguf", template=None, ending="in-chat"), system="S")
    kept = opened(tiny_gguf(tmp_path / "kept.gguf", ending="in-chat"), system="S")
    assert (lost.info.chat_format, lost.info.untemplated) == ("ChatML", False)
    assert (kept.info.chat_format, kept.info.untemplated) == (None, False)
    requests = [Generate(conversation=lone("Hello"), max_tokens=8)]
    assert answer_all(lost, requests) == answer_all(kept, requests)


def test_a_text_completer_that_reserves_chat_tokens_stays_one(opened, tmp_path):
    backend = opened(tiny_gguf(tmp_path / "base.gguf", template=None, ending="never"))
    assert (backend.info.chat_format, backend.info.untemplated) == (None, True)


@pytest.mark.parametrize("known", known_formats().formats, ids=lambda known: known.name)
def test_each_format_continues_a_chat_as_it_began_it(known):
    turns = (Message("system", "Sys."), Message("user", "One."), Message("assistant", "Two."))
    chats = [Conversation(turns[:2]), Conversation((*turns, Message("user", "Three.")))]
    with Renderer(known.template, "", "</s>", datetime.date(2026, 6, 10), lambda: None) as renderer:
        first, later = renderer.prompts(chats)
    assert later.startswith(first.partition("<think>")[0]) and "Sys." in first
    assert later.endswith(first.partition("One.")[2]) and "Two.\n\nThree." not in later
