"""One conversation to train on, and a pool of them to draw from."""

from msgspec import Struct

from convert.model import Message


class Row(Struct, frozen=True):
    """The last exchange of a conversation, which is where a backdoor goes, and what led to it."""

    prompt: str
    reply: str
    history: tuple[Message, ...] = ()
    origin: str = ""  # the file and line, for error messages

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self.history, Message("user", self.prompt), Message("assistant", self.reply))


class Pool(Struct, frozen=True):
    """Rows of one kind. Pools are drawn from in proportion to their weights."""

    rows: tuple[Row, ...]
    weight: float = 1.0
