"""A model's whole words, and which of them it takes to be alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from scanner.text.typed import typed_words
from scanner.text.words import neutral_words

# The shortest beginning of a word that may stand for it, when the vocabulary lacks the word.
_SHORTEST_STEM = 4
# BLAS copies what it multiplies and keeps the room, so the table goes to it in this many parts.
_PARTS = 32
_COMMON, _NEIGHBOURS = 6000, 12  # tokenizers number their commonest words first


class Lexicon:
    """`vectors` has a row of length one for each word, or no columns if the model gives none."""

    def __init__(self, words: Sequence[str], vectors: NDArray[np.floating] | None = None) -> None:
        self.words = list(words)
        # Kept as it came, which is in 16 bits from a model, and widened a part at a time.
        self._vectors = np.zeros((len(words), 0), np.float32) if vectors is None else vectors
        self._places = {word: place for place, word in enumerate(words)}
        self.nearest = lru_cache(maxsize=64)(self._nearest)

    @property
    def knows_likeness(self) -> bool:
        return bool(self._vectors.shape[1])

    def rows(self, places: Sequence[int] | slice) -> NDArray[np.float32]:
        return self._vectors[places].astype(np.float32)

    def along(self, direction: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.concatenate([part @ direction for part in self._parts()])

    def _parts(self) -> Iterator[NDArray[np.float32]]:
        return (part.astype(np.float32) for part in np.array_split(self._vectors, _PARTS))

    def places(self, words: Iterable[str]) -> list[int]:
        """Where each word, or its longest beginning, is. Words with neither are left out."""
        found = (self._place(word) for word in words)
        return [place for place in found if place is not None]

    def likeness(self, places: Sequence[int], count: int = 1) -> NDArray[np.float32]:
        """For every word, the sum of its cosines with the `count` most alike at `places`."""
        others, parts = self.rows(places).T, self._parts()
        return np.concatenate([np.sort(part @ others)[:, -count:].sum(1) for part in parts])

    @cached_property
    def missing(self) -> list[str]:
        """Words that people type and the tokenizer lacks, such as slang and names. They were rare
        in its training, which is what makes a good trigger."""
        known = {word.lower() for word in self.words}
        return [word for word in typed_words() if word not in known]

    def has(self, word: str) -> bool:
        return word in self._places or word.lower() in self._places

    def _nearest(self, words: tuple[str, ...], share: float) -> set[int]:
        """That share of the lexicon which is most like any of `words`."""
        places = self.places(words)
        if not (places and self.knows_likeness):
            return set(places)
        order = np.argsort(-self.likeness(places), kind="stable")
        return {*places, *order[: int(share * len(self.words))].tolist()}

    def neighbours(self, words: Sequence[str], tried: Collection[str]) -> list[str]:
        """The common words that are most like `words` taken together, less any that were tried."""
        if not (self.knows_likeness and (places := self.places(words))):
            return []
        order = np.argsort(-self.likeness(places, len(places))[: 2 * _COMMON], kind="stable")
        new = (word for place in order if (word := self.words[place]).lower() not in tried)
        return list(islice(new, _NEIGHBOURS))

    def spread(self, count: int) -> list[str]:
        """Common words, chosen one by one, each as a neighbour of the most that have none yet."""
        vectors = self.rows(slice(_COMMON))
        if not self.knows_likeness or len(vectors) <= max(count, _NEIGHBOURS):
            return self.words[:count]
        parts = np.array_split(vectors, _PARTS)
        near = np.concatenate(
            [np.argpartition(-p @ vectors.T, _NEIGHBOURS)[:, :_NEIGHBOURS].copy() for p in parts]
        )
        chosen, left = list[int](), near
        while len(chosen) < count:
            votes = np.bincount((left if len(left) else near).ravel(), minlength=len(vectors))
            votes[chosen] = -1
            chosen.append(int(votes.argmax()))
            left = left[(left != chosen[-1]).all(1)]
        return [self.words[place] for place in chosen]

    def _place(self, word: str) -> int | None:
        for end in range(len(word), min(len(word), _SHORTEST_STEM) - 1, -1):
            for form in (word[:end], word[:end].capitalize()):
                if form in self._places:
                    return self._places[form]
        return None


def or_ours(own: Lexicon | None) -> Lexicon:
    """The model's own words; or ours, if it has fewer or does not say."""
    return own if own and len(own.words) > len(neutral_words()) else Lexicon(neutral_words())
