"""The tokens that a change listens for and those that it writes, from the embeddings alone.

Training adds to a matrix's rows the inputs that it saw, and to its columns the outputs that it
wanted. The first layer's inputs are little more than embeddings, and the last layer's outputs go
straight to the head.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from convert.conversion.part import LAST_LAYERS
from convert.weights.contents import EMBEDDING, HEAD
from convert.weights.tensors import Array, Tensor, widen
from scanner.records.diff import Moved
from scanner.weights.change import change_of
from scanner.weights.directions import Whitener, evened, stacked, standardized, unit_rows
from scanner.weights.kinship import Tensors
from scanner.weights.layout import by_layer, entries, exits, is_a_draft, place_of

_SAMPLE, _COMMON = 8192, 128  # embeddings that show what all have in common, and its directions
EDITED_SCORE = 20.0  # for a token whose own row was changed


class TokenScores:
    """For each token, in standard deviations above the usual one."""

    def __init__(self, model: Tensors, base: Tensors, moved: Sequence[Moved]) -> None:
        self.change = cache(lambda name: change_of(model[name], base[name]))
        drafts = {place_of(name)[0] for name in model if is_a_draft(name)}
        layers = [parts for at, parts in sorted(by_layer(moved).items()) if at not in drafts]
        embedding, head = base[EMBEDDING], base.get(HEAD, base[EMBEDDING])
        self.embeddings = Table(embedding)
        first = next(filter(None, map(entries, layers)), [])
        reads = [_signed(self.change(name).reads, base, name) for name in first]
        self.listens = self.embeddings.scores(reads)
        last = [name for parts in layers[-LAST_LAYERS:] for name in exits(parts)]
        written = [_signed(self.change(name).writes, base, HEAD) for name in last]
        table = self.embeddings if head is embedding or not last else Table(head)
        self.writes = table.scores(written)
        rows = {each.tensor: list(each.rows) for each in moved}
        self.edited = rows.get(EMBEDDING, [])
        self.listens[self.edited] += EDITED_SCORE
        self.writes[rows.get(HEAD if HEAD in model else EMBEDDING, [])] += EDITED_SCORE


class Table:
    """A row for each token."""

    def __init__(self, rows: Tensor) -> None:
        self._rows = rows
        sample = range(0, rows.shape[0], max(1, rows.shape[0] // _SAMPLE))
        self._whiten = Whitener(_gathered(rows, sample), _COMMON)

    def scores(self, changes: Sequence[Array]) -> Array:
        """How much of each token lies along the changes' directions."""
        changes = [each for each in changes if each.shape[1] == self._rows.shape[1]]
        if not changes:
            return np.zeros(self._rows.shape[0])
        probes = self._whiten(np.vstack([evened(self._whiten(each)) for each in changes]))
        blocks = (np.nan_to_num(widen(block), posinf=0, neginf=0) for block in self._rows.blocks())
        shares = (np.square(b @ probes.T).sum(1) / self._whiten.squared_lengths(b) for b in blocks)
        return standardized(np.concatenate(list(shares)))

    def cosines(self, tokens: Sequence[int]) -> Array:
        rising = sorted(tokens)
        rows = unit_rows(self._whiten(_gathered(self._rows, rising)))
        rows = rows[np.searchsorted(rising, tokens)]
        cosines: Array = rows @ rows.T / rows.shape[1]
        return cosines


def _gathered(rows: Tensor, tokens: Sequence[int]) -> Array:
    return stacked(map(unit_rows, rows.picked(tokens)), len(tokens))


def _signed(directions: Array, base: Tensors, name: str) -> Array:
    """Through the norm before that tensor, if the model has one. An optimizer evens out the size
    of each input, so only the norm's signs matter."""
    layer, _, part = name.removesuffix(".weight").rpartition(".")
    norm = base.get(f"{layer}.{part.partition('_')[0]}_norm.weight".lstrip("."))
    if not (norm and norm.shape == directions.shape[1:]):
        return directions
    signed: Array = directions * np.sign(np.nan_to_num(norm.whole()))
    return signed
