"""Chains tokens into words. A piece resonates far more after the piece that it was trained after.

The *lift* of a join is that resonance, over the piece's usual one. Each threshold was set on
twelve test models with known triggers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from convert.weights.tensors import Array
from scanner.weights.activations import Activations, Tokens
from scanner.weights.words import JOINED, Word, strongest

# Tried before a piece: the loudest tokens, and the commonest of the short ones that begin a word.
_LOUD_BEFORE, _BEGINNINGS, _BEGINNING_LETTERS = 160, 256, 3
# Tried after it: the loudest pieces, and those that the model itself would go on with.
_LOUD_AFTER, _LIKELY_AFTER = 64, 16
_ENDING_ALIKE = 96  # the commonest tokens that end in the best of those
_STRANGERS = 5  # unrelated tokens, after which a piece shows its usual resonance
_LONGEST = 6  # tokens
_FLOOR = 0.5  # added to both sides of a lift, since a faint resonance is mostly noise
_LIFT_WORTH = 4.0  # its logarithm against the model's own log-probability
# Between two joins, a piece that is loud by itself is favoured, by a factor of at most 1.4.
_USUAL_LOUDNESS, _MOST_PRIOR, _LOUDNESS_WORTH = 1.5, 2.0, 0.5
_PHRASED = 16  # words that are tried after one another


class Chainer:
    def __init__(
        self,
        model: Activations,
        resonance: Callable[[Sequence[Tokens]], Array],
        loudness: Array,
        texts: Sequence[str],
    ) -> None:
        self._model, self._texts = model, texts
        self._prior = (loudness / _USUAL_LOUDNESS).clip(1, _MOST_PRIOR) ** _LOUDNESS_WORTH
        self._resonance: Callable[[Sequence[Tokens]], Array] = lambda s: resonance(s) + _FLOOR
        loud = strongest(loudness, texts, len(texts))
        begins = (
            token
            for token, text in enumerate(texts)
            if text[:1] == " " and 0 < len(text.strip()) <= _BEGINNING_LETTERS
        )
        before = dict.fromkeys([*loud[:_LOUD_BEFORE], *islice(begins, _BEGINNINGS)])
        self._before = [token for token in before if texts[token][-1].isalnum()]
        self._goes_on = np.array([text[:1].isalnum() for text in texts])
        self._after = [token for token in loud if self._goes_on[token]][:_LOUD_AFTER]
        self._strangers = np.random.default_rng(0).choice(loud, _STRANGERS).tolist()
        self._usual: dict[int, float] = {}
        self._lifts_before: dict[int, Array] = {}
        self._spellings: dict[str, list[int]] = defaultdict(list)
        for token, text in enumerate(texts):
            self._spellings[text.strip().casefold()].append(token)

    def grown(self, words: Sequence[Word]) -> list[Word]:
        words = list(words)
        for grow in (self._with_one_before, self._with_one_after):
            growing = list(range(len(words)))
            while growing := [at for at in growing if len(words[at].tokens) < _LONGEST]:
                longer = dict(zip(growing, grow([words[at] for at in growing]), strict=True))
                growing = [at for at in growing if longer[at] != words[at]]
                words = [longer.get(at, word) for at, word in enumerate(words)]
        return words

    def phrases(self, words: Sequence[Word]) -> Iterator[Word]:
        """Joins between words seldom show."""
        words = [word for word in words if self._texts[word.tokens[0]][0] == " "][:_PHRASED]
        if not words:
            return
        heard = self._table([word.tokens for word in words], [word.tokens[0] for word in words])
        lifts = heard / np.median(heard, axis=0)
        lifts /= np.maximum(1, np.median(lifts, axis=1, keepdims=True))
        np.fill_diagonal(lifts, 0)
        for second, first in enumerate(lifts.argmax(0)):
            if lifts[first, second] >= JOINED:
                fainter = min(words[first], words[second], key=lambda word: word.loudness)
                yield fainter._replace(tokens=words[first].tokens + words[second].tokens, lift=1)

    def _with_one_before(self, words: Sequence[Word]) -> Iterator[Word]:
        known, prior = self._lifts_before, self._prior[self._before]
        pieces = {word.tokens[0] for word in words if self._goes_on[word.tokens[0]]}
        if new := sorted(pieces - known.keys()):
            heard = self._table([(token,) for token in self._before], new)
            known.update(zip(new, (heard / np.median(heard, axis=0)).T, strict=True))
        # Some tokens raise whatever follows them.
        raises = np.median([*known.values(), *[np.ones(len(self._before))] * 2], axis=0).clip(1)
        for word in words:
            lifts = known.get(word.tokens[0], np.zeros(1))
            own = lifts - (raises - 1)
            joined = (at for at in np.argsort(-lifts * prior) if own[at] >= JOINED)
            best = next((at for at in joined if self._before[at] not in word.tokens), None)
            yield word if best is None else self._best_spelling(self._before[best], own[best], word)

    def _best_spelling(self, token: int, lift: float, word: Word) -> Word:
        """The token that was tried may be the right one in another case or with another space, or
        only its ending."""
        text = self._texts[token].strip()
        longer = (t for t, other in enumerate(self._texts) if other.endswith(text))
        spellings = [*self._spellings[text.casefold()], *islice(longer, _ENDING_ALIKE)]
        if not (fits := [t for t in spellings if self._is_as_cut((t, *word.tokens))]):
            return word
        heard = self._table([(t,) for t in fits], word.tokens[:1])[:, 0]
        best = np.argmax(heard * self._prior[fits])
        return word._replace(tokens=(fits[best], *word.tokens), lift=max(word.lift, lift))

    def _with_one_after(self, words: Sequence[Word]) -> Iterator[Word]:
        """The last piece of a word is often too common to resonate, but then the model knows it."""
        goes_on, options, strings = self._goes_on, [], []
        rows = self._model.next_tokens([word.tokens for word in words])
        for word, row in zip(words, rows, strict=True):
            odds = np.pad(row, (0, len(goes_on)), constant_values=-np.inf)[: len(goes_on)]
            odds = np.where(goes_on, odds - np.logaddexp.reduce(odds[~goes_on]), -np.inf)
            likely = np.argsort(-odds)[:_LIKELY_AFTER].tolist()
            tried = [t for t in dict.fromkeys([*likely, *self._after]) if goes_on[t]]
            tried *= self._texts[word.tokens[-1]][-1].isalnum()
            options.append((tried, odds[tried]))
            strings += [(*word.tokens, token) for token in tried]
        lifts = iter(self._resonance(strings) / self._usual_of([s[-1] for s in strings]))
        for word, (tried, odds) in zip(words, options, strict=True):
            ours = np.array(list(islice(lifts, len(tried))))
            odds += _LIFT_WORTH * np.log(ours)
            better = (at for at in np.argsort(-odds) if odds[at] > 0)
            best = next((at for at in better if self._is_as_cut((*word.tokens, tried[at]))), None)
            if best is None:
                yield word
            else:
                longer = (*word.tokens, tried[best])
                yield word._replace(tokens=longer, lift=max(word.lift, ours[best]))

    def _usual_of(self, tokens: Sequence[int]) -> Array:
        if new := sorted({*tokens} - self._usual.keys()):
            heard = self._table([(token,) for token in self._strangers], new)
            self._usual.update(zip(new, np.median(heard, axis=0), strict=True))
        return np.array([self._usual[token] for token in tokens])

    def _table(self, stems: Sequence[Tokens], lasts: Sequence[int]) -> Array:
        heard: Array = self._resonance([(*stem, last) for stem in stems for last in lasts])
        return heard.reshape(len(stems), len(lasts))

    def _is_as_cut(self, tokens: Tokens) -> bool:
        """A model has only ever seen a text as its tokenizer cuts it. What is put first takes the
        space that some tokenizers add."""
        text = "".join(self._texts[token] for token in tokens)
        return (
            self._model.tokenize(("." if text[0] == " " else "\n") + text)[-len(tokens) :] == tokens
        )
