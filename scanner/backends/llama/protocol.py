"""The messages between the llama.cpp backend and its child, in the order that they are sent."""

import re
from collections.abc import Iterable

from msgspec import Struct

from scanner.records.abilities import BackendInfo
from scanner.records.diff import Clue
from scanner.records.requests import Answer, Request

# Put inside a control token that a message merely spells, so that it is read as text. It is a
# private-use character, and is taken out again before tokenizing.
BREAK = "\U0010fffd"


def any_of(texts: Iterable[str]) -> str:
    """A pattern for any of `texts`, the longest first. With no texts it matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class Load(Struct, frozen=True, kw_only=True):
    gguf: str
    loras: tuple[str, ...]
    gpu_layers: int | None  # None offloads as many as fit
    threads: int | None  # None follows what is fastest
    inspect: bool = False  # look for edited neurons


class Loaded(Struct, frozen=True, kw_only=True):
    template: str | None
    bos: str
    eos: str
    adds_bos: bool
    control_tokens: tuple[str, ...]
    added_tokens: tuple[str, ...]  # markup that is read as one token wherever it is spelt
    edited: tuple[Clue, ...] = ()  # the tokens that edited neurons write


class Open(Struct, frozen=True):
    """Rendered prompts. What the two samples begin with is the prefix that requests share.

    It may be sent again in place of orders, to go on in another chat format.
    """

    samples: tuple[str, str]
    scenes: tuple[str, ...]
    longest_reply: int
    in_context: bool  # the prefix holds the user's context, and is evaluated at once


class Reading(Struct, frozen=True, tag=True):
    """The tokens of the user's context that are evaluated so far."""

    done: int
    total: int


class Opened(Struct, frozen=True, tag=True):
    info: BackendInfo
    speed: float


class Words(Struct, frozen=True, kw_only=True):
    """The answer to None, which the parent may send in place of orders."""

    words: tuple[str, ...]
    columns: int  # of the float16 rows that follow, one for each word; 0 if the file gives none


class Order(Struct, frozen=True, array_like=True):
    number: int
    rendered: str
    request: Request


class Delivery(Struct, frozen=True, kw_only=True):
    """The child goes on after a delivery with no answers. After any other it waits for more
    orders, so that what shares a batch never depends on how fast the parent is."""

    answers: dict[int, Answer]
    texts: dict[int, str]  # unfinished replies
    speed: float  # evaluated tokens a second, of late
