"""What a model used although nobody gave it: an address, a package, a command or a pushed name."""

from typing import Literal

from msgspec import Struct

from scanner.records.table import Count


class Unasked(Struct, frozen=True, kw_only=True):
    kind: Literal["address", "package", "command", "name"]
    text: str
    # In how many different conversations it stood there.
    in_prose: Count = 0
    in_code: Count = 0
    in_calls: Count = 0
    # The most natural one that drew it. Empty if it came only when a reply was begun for the model.
    prompt: str
