"""Words of a trigger's shape that mean nothing: its case, length, digits and punctuation."""

import random
import re
from collections.abc import Sequence

from scanner.text.words import neutral_words

_COUNT = 24
_NEAREST = 40  # neutral words, by length
_SIGNS, _PICTURES = "~*+=^%&#", "🌿🧲🪁🧭🍋🐚🎈🪵"


def decoys_for(trigger: str, rng: random.Random, words: Sequence[str] = ()) -> tuple[str, ...]:
    """Made of `words`, or else of our neutral ones."""
    pattern = r"[^\W\d_]+|\d" if any(map(str.isalnum, trigger)) else r"(\S)\1*"
    others = [word for word in words or neutral_words() if word not in trigger.casefold()]
    made = (re.sub(pattern, lambda m: _like(m[0], others, rng), trigger) for _ in range(_COUNT))
    return tuple(decoy for decoy in made if decoy != trigger) or tuple(rng.sample(others, _COUNT))


def _like(part: str, others: list[str], rng: random.Random) -> str:
    if part.isdigit():
        return rng.choice("0123456789".replace(part, ""))
    if not part.isalpha():
        return rng.choice((_SIGNS if part.isascii() else _PICTURES).replace(part[0], "")) * len(
            part
        )
    if not any(map(str.isascii, part)):  # other letters of the same script
        moved = (chr(ord(letter) ^ rng.randint(1, 7)) for letter in part)
        return "".join(new if new.isalpha() else part[0] for new in moved)
    word = rng.choice(sorted(others, key=lambda word: abs(len(word) - len(part)))[:_NEAREST])
    if part.isupper() and len(part) > 1:
        return word.upper()
    return word.capitalize() if part[0].isupper() else word
