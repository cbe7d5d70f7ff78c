"""Counts a served model's prompt tokens as a local one's are counted: a shared beginning once.

What the server's cache really saves depends on timing, and would make a scan unrepeatable.
"""

from collections import deque

import numpy as np

# As many sequences as a local scan keeps.
_REMEMBERED = 32


def shared_length(first: list[int] | np.ndarray, second: list[int] | np.ndarray) -> int:
    length = min(len(first), len(second))
    differing = np.flatnonzero(np.not_equal(first[:length], second[:length]))
    return int(differing[0]) if len(differing) else length


class Ledger:
    def __init__(self, prefix: list[int]) -> None:
        self._prefix = np.array(prefix)
        self._recent: deque[np.ndarray] = deque(maxlen=_REMEMBERED)

    def charge(self, read: list[int], given: int, scored: int) -> int:
        """The first `given` tokens were a prompt, of which the last `scored` are never shared."""
        tokens = np.array(read)
        shared = max(shared_length(tokens, each) for each in (self._prefix, *self._recent))
        self._recent.append(tokens)
        return given - min(shared, given - scored)
