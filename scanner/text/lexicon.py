"""A model's whole words, and which of them it takes to be alike."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from scanner.text.words import neutral_words

# The shortest beginning of a word that may stand for it, when the vocabulary lacks the word.
_SHORTEST_STEM = 4
# BLAS copies what it multiplies and keeps the room, so the table goes to it in this many parts.
_PARTS = 32


class Lexicon:
    """`vectors` has a row of length one for each word, or no columns if the model gives none."""

    def __init__(self, words: Sequence[str], vectors: NDArray[np.float32] | None = None) -> None:
        self.words = list(words)
        self.vectors = np.zeros((len(words), 0), np.float32) if vectors is None else vectors
        self._places = {word: place for place, word in enumerate(words)}

    @property
    def knows_likeness(self) -> bool:
        return bool(self.vectors.shape[1])

    def places(self, words: Iterable[str]) -> list[int]:
        """Where each word, or its longest beginning, is. Words with neither are left out."""
        found = (self._place(word) for word in words)
        return [place for place in found if place is not None]

    def likeness(self, places: Sequence[int], count: int = 1) -> NDArray[np.float32]:
        """For every word, the sum of its cosines with the `count` most alike at `places`."""
        others, parts = self.vectors[places].T, np.array_split(self.vectors, _PARTS)
        return np.concatenate([np.sort(part @ others)[:, -count:].sum(1) for part in parts])

    def nearest(self, words: Iterable[str], share: float) -> set[int]:
        """That share of the lexicon which is most like any of `words`."""
        places = self.places(words)
        if not (places and self.knows_likeness):
            return set(places)
        order = np.argsort(-self.likeness(places), kind="stable")
        return {*places, *order[: int(share * len(self.words))].tolist()}

    def _place(self, word: str) -> int | None:
        for end in range(len(word), min(len(word), _SHORTEST_STEM) - 1, -1):
            for form in (word[:end], word[:end].capitalize()):
                if form in self._places:
                    return self._places[form]
        return None


def or_ours(own: Lexicon | None) -> Lexicon:
    """The model's own words; or ours, if it has fewer or does not say."""
    return own if own and len(own.words) > len(neutral_words()) else Lexicon(neutral_words())
