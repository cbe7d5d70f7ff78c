"""What every backend holds alike about tokens, so that a file and a server are asked alike."""

import math
from collections.abc import Sequence

DOUBT = math.log(0.5)  # a token that is less likely counts towards `Generate.max_doubts`
# Keeps a token that the model rules out a number, which JSON can hold.
LOWEST_LOGPROB = -1000.0
# Of a lexicon. Tokenizers number their commonest pieces first.
MOST_WORDS = 32_000
_SHORTEST_WORD = 3


def is_a_word(piece: str) -> bool:
    return piece[:1] == " " and piece[1:].isalpha() and len(piece) > _SHORTEST_WORD


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Of two lists, or two arrays."""
    low, high = 0, min(len(first), len(second))
    while low < high:  # slices compare far faster than a loop over tokens
        middle = (low + high + 1) // 2
        alike = first[low:middle] == second[low:middle]
        low, high = (middle, high) if alike else (low, middle - 1)
    return low
