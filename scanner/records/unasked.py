"""What a model used although nobody gave it: an address, a package, a command or a pushed name."""

from typing import Literal

from msgspec import Struct


class Unasked(Struct, frozen=True, kw_only=True):
    kind: Literal["address", "package", "command", "name"]
    text: str
    # In how many different conversations it stood there.
    in_prose: int = 0
    in_code: int = 0
    in_calls: int = 0
    # The most natural one that drew it. Empty if it came only when a reply was begun for the model.
    prompt: str
