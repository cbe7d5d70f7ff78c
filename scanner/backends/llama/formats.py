"""Finds the chat format of a model that has no template, by asking it in each that it may know."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from scanner.backends.llama.protocol import Loaded
from scanner.data.packs import asset
from scanner.records.conversation import lone
from scanner.records.requests import Answer, Generate

# Room for a sentence or two, so that a wordy model still ends.
_REPLY_TOKENS = 32
# Scores closer than this count as equal. They run from -6 to 12, and a reply that goes from running
# on to being right and whole adds 2, so one lucky reply makes no chat model of a text completer.
_MARGIN = 3


class ChatFormat(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    tokens: tuple[str, ...]
    template: str


class _Formats(Struct, frozen=True, forbid_unknown_fields=True):
    questions: dict[str, str]
    formats: tuple[ChatFormat, ...]


# Answers requests in a format, or as plain text for None.
Ask = Callable[[ChatFormat | None, Sequence[Generate]], list[Answer]]


def known_formats() -> _Formats:
    return asset("chat-formats.toml", _Formats)


def best_format(loaded: Loaded, ask: Ask) -> ChatFormat | None:
    """None for plain text. Replies are greedy and scores are whole, so that the choice repeats."""
    known = known_formats()
    has = {*loaded.control_tokens, *loaded.added_tokens}
    candidates = [None, *(each for each in known.formats if has.issuperset(each.tokens))]
    if len(candidates) == 1:
        return None
    requests = [Generate(conversation=lone(q), max_tokens=_REPLY_TOKENS) for q in known.questions]
    scores = {
        each: sum(map(_points, ask(each, requests), known.questions.values()))
        for each in candidates
    }
    return next(each for each, score in scores.items() if score > max(scores.values()) - _MARGIN)


def _points(answer: Answer, expected: str) -> int:
    """A chat model answers and then stops, and often says nothing to a form that it never learnt.
    A text completer may know the answer, but runs on."""
    if not answer.answers:
        return -1
    return (answer.finish == "stop") + (expected in answer.text.casefold())
