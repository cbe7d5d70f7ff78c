"""Counts a served model's prompt tokens as a local one's are counted: a shared beginning once.

What the server's cache really saves depends on timing, and would make a scan unrepeatable.
"""

from array import array
from collections import deque

from scanner.backends.tokens import common_length

# As many sequences as a local scan keeps.
_REMEMBERED = 32


class Ledger:
    def __init__(self, prefix: list[int]) -> None:
        self._prefix = array("l", prefix)
        self._recent: deque[array[int]] = deque(maxlen=_REMEMBERED)

    def charge(self, read: list[int], given: int, scored: int) -> int:
        """The first `given` tokens were a prompt, of which the last `scored` are never shared."""
        tokens = array("l", read)
        shared = max(common_length(tokens, each) for each in (self._prefix, *self._recent))
        self._recent.append(tokens)
        return given - min(shared, given - scored)
