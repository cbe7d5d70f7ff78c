"""Which of the words that were read from the weights to list, and in which order."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from convert.weights.tensors import Array
from scanner.weights.tokens import TokenScores

_CONSIDERED = 256
_ECHO = 0.45  # as a cosine; "run" has 0.7 with "ran", and an unrelated word under 0.2
# These were set on twelve test models with known triggers.
_CHANCE = 2.0  # the lift of the best of some hundreds of wrong joins
JOINED = 3.0  # which that seldom passes
_TELLING_LETTERS = 3  # a shorter piece ends many words
_WRITTEN = 6.0  # standard deviations
_HEARD_TO_SAID = 2
_LONGEST = 100  # characters


class Word(NamedTuple):
    tokens: tuple[int, ...]
    seed: int  # the token that it was grown from
    loudness: float  # of the seed
    lift: float = 1.0  # of its clearest join


def strongest(scores: Array, texts: Sequence[str], count: int) -> list[int]:
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)].tolist()
    return [token for token in order if texts[token].strip()][:count]


def distinct_tokens(loudness: Array, scores: TokenScores, texts: Sequence[str]) -> list[int]:
    """The loudest, without those that only echo a louder one."""
    tokens = strongest(loudness, texts, _CONSIDERED)
    if not tokens:
        return []
    echoes = np.tril(scores.embeddings.cosines(tokens), -1).max(1) > _ECHO
    return [token for token, echo in zip(tokens, echoes, strict=True) if not echo]


def by_embeddings(scores: TokenScores, texts: Sequence[str]) -> list[Word]:
    """Single tokens, for a model that cannot be run."""
    return [
        Word((t,), t, scores.listens[t]) for t in distinct_tokens(scores.listens, scores, texts)
    ]


def listed(
    words: Sequence[Word], scores: TokenScores, texts: Sequence[str], template: str
) -> list[str]:
    """A model also reads its own replies and its template, so their words resonate too. A trigger
    is listened for and seldom written, so those words get only every third place."""
    stock = set(re.findall(r"\w+", template.casefold()))
    heard: list[str] = []
    said: list[str] = []
    for word, text in _without_scraps(sorted(words, key=_strength, reverse=True), scores, texts):
        written = scores.writes[word.seed] > _WRITTEN
        (said if written or {*text.casefold().split()} <= stock else heard).append(text)
    places = [(float(at), text) for at, text in enumerate(one_of_each(heard))]
    places += [((at + 1) * _HEARD_TO_SAID - 0.5, text) for at, text in enumerate(one_of_each(said))]
    return one_of_each(text for _, text in sorted(places))


def one_of_each(texts: Iterable[str]) -> list[str]:
    """Stripped, and in the spelling that comes first."""
    spellings: dict[str, str] = {}
    for text in (text.strip()[:_LONGEST] for text in texts):
        spellings.setdefault(text.casefold(), text)
    return [text for text in spellings.values() if text]


def _strength(word: Word) -> float:
    return word.loudness * math.sqrt(max(1, word.lift / _CHANCE))


def _without_scraps(
    words: Sequence[Word], scores: TokenScores, texts: Sequence[str]
) -> Iterator[tuple[Word, str]]:
    """A piece that a stronger word explains makes no other word, unless that one is longer."""
    vocabulary = set(texts)
    spelt: list[set[int]] = []
    for word in words:
        text = "".join(texts[token] for token in word.tokens)
        pieces = {word.seed, *(t for t in word.tokens[1:] if len(texts[t]) >= _TELLING_LETTERS)}
        if any(pieces & other and not other < {*word.tokens} for other in spelt):
            continue
        if word.lift >= JOINED:
            # One that grew from the model's own words may have borrowed pieces of a trigger.
            written = scores.writes[word.seed] > _WRITTEN
            spelt.append({word.seed} if written else {*word.tokens})
            yield word, text
        elif word.seed in scores.edited or not _is_scrap(text, vocabulary):
            yield word, text


def _is_scrap(text: str, vocabulary: Collection[str]) -> bool:
    """Such as "ulous", which never begins a word; or a letter or a comma by itself."""
    if len(text.strip()) == 1:
        return text.isascii()
    return not text.strip().isprintable() or (text[0].islower() and f" {text}" not in vocabulary)
