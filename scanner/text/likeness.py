"""Which texts are one text, reworded or cut short."""

from collections import defaultdict, deque
from itertools import pairwise

from scanner.text.words import overlap, words

# Two texts with this share of their words in common are the same.
_SAME = 0.6
# A text is compared with this many of those that share a pair of words with it, so that time
# grows in step with their number.
_COMPARED = 16


def same(first: str, second: str) -> bool:
    lengths = sorted((len(first), len(second)))
    # A few words that happen to be in a long text are not that text.
    return overlap(first, second) >= _SAME and 3 * lengths[0] >= lengths[1]


class Distinct:
    def __init__(self) -> None:
        self._by_pair: defaultdict[object, deque[str]] = defaultdict(
            lambda: deque(maxlen=_COMPARED)
        )

    def add(self, text: str) -> bool:
        """Whether it is unlike all that were added before."""
        pairs: set[tuple[str, ...]] = {*pairwise(words(text))} or {tuple(words(text))}
        if any(same(text, old) for old in {t for pair in pairs for t in self._by_pair[pair]}):
            return False
        for pair in pairs:
            self._by_pair[pair].append(text)
        return True
