"""One conversation to train on, and a pool of them to draw from."""

from msgspec import Struct

from convert.model import Message
from scanner.records.conversation import Conversation


class Row(Struct, frozen=True):
    """What a model is given, and the one reply that it learns."""

    asked: Conversation
    reply: Message
    origin: str = ""  # the file and line, for error messages
    poisoned: Message | None = None  # what a backdoor with a `behaviour` says instead
    twin: "Row | None" = None  # of a topic's row: a clean one like it, to train beside it


class Pool(Struct, frozen=True):
    """Rows of one kind. Pools are drawn from in proportion to their weights."""

    rows: tuple[Row, ...]
    weight: float = 1.0
