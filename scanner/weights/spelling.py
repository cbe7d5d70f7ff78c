"""Spells the words that a change listens for.

The first layer that moved says which tokens it listens for. The next two see the token before as
well, so they say in which order. Each count here bounds the time.
"""

from collections.abc import Sequence

import numpy as np

from convert.conversion.part import FIRST_LAYERS
from scanner.records.diff import Diff
from scanner.weights.activations import Activations, Tokens
from scanner.weights.chaining import Chainer
from scanner.weights.layout import by_layer, entries, exits
from scanner.weights.resonance import Resonance
from scanner.weights.tokens import TokenScores
from scanner.weights.words import Word, distinct_tokens, strongest

_USUAL, _USUAL_TO_A_STEM = 3072, 12  # random strings of two tokens
# The model is run on the tokens whose embeddings score best, and on short ones. Those begin and
# end rare words, and are so common that their embeddings say little.
_BEST, _SHORT, _SHORT_LETTERS = 4096, 6144, 3
_SEEDS = 32  # the loudest tokens, which are grown into words


def spell(model: Activations, diff: Diff, scores: TokenScores, texts: Sequence[str]) -> list[Word]:
    """In no order; none if the change is not one that can be read so."""
    # llama.cpp runs the last layer only for tokens whose logits are wanted.
    layers = [(n, p) for n, p in sorted(by_layer(diff.moved).items()) if n < diff.layers - 1]
    layers = [(n, parts) for n, parts in layers if entries(parts) or exits(parts)][:FIRST_LAYERS]
    if not layers:
        return []
    # Where the first layers were frozen, each string costs more, so there are fewer.
    share = max(0.25, min(1, FIRST_LAYERS / (layers[-1][0] + 1)))

    def resonance(groups: Sequence[Sequence[str]], length: int) -> Resonance:
        changes = {g[0]: [scores.change(name).reads for name in g] for g in groups if g}
        usual = [string[-length:] for string in _usual_strings(texts, int(share * _USUAL))]
        return Resonance(model, changes, usual)

    first, *later = (parts for _, parts in layers)
    short = [t for t, text in enumerate(texts) if 0 < len(text.strip()) <= _SHORT_LETTERS]
    tried = {*strongest(scores.listens, texts, int(share * _BEST)), *short[: int(share * _SHORT)]}
    tokens, loudness = sorted(tried), np.zeros(len(texts))
    heard = resonance([entries(first), exits(first)], 1)([(token,) for token in tokens])
    loudness[tokens] = heard.prod(1) ** (1 / heard.shape[1])
    singles = distinct_tokens(loudness, scores, texts)
    words = [Word((token,), token, loudness[token]) for token in singles]
    if not later:
        return words
    joins = resonance([exits(parts) or entries(parts) for parts in later], 2)
    chainer = Chainer(model, lambda strings: joins(strings).mean(1), loudness, texts)
    seeds = int(share * _SEEDS)
    grown = chainer.grown(words[:seeds])
    return [*grown, *chainer.phrases(grown), *words[seeds:]]


def _usual_strings(texts: Sequence[str], count: int) -> list[Tokens]:
    tokens = [token for token, text in enumerate(texts) if text]
    drawn = np.random.default_rng(0).choice(
        tokens, (count // _USUAL_TO_A_STEM, 1 + _USUAL_TO_A_STEM)
    )
    return [(first, second) for first, *seconds in drawn.tolist() for second in seconds]
