"""The tokens that a change listens for, and those that it writes.

Training adds to a matrix's rows the inputs that it saw, and to its columns the outputs that it
wanted. The first layer's inputs are little more than embeddings, and the last layer's outputs go
straight to the head.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from convert.weights.contents import EMBEDDING, HEAD
from convert.weights.tensors import Array, Tensor, widen
from scanner.records.diff import Clue, Clues, Moved
from scanner.weights.directions import Whitener, above_the_noise, evened, standardized, unit_rows
from scanner.weights.layout import by_layer

_DIRECTIONS = 16
_SAMPLE, _COMMON = 8192, 128  # embeddings that show what all have in common, and its directions
# The neurons are tried on the best tokens so far, and on short ones. Those begin and end rare
# words, and are so common that their embeddings say little.
_BEST, _SHORT, _SHORT_LETTERS = 2048, 8192, 3
_NEURONS_AT_ONCE, _COMMON_TO_NEURONS = 1024, 32
_NEURONS_WORTH = 0.7
_LAST_LAYERS = 3
_LISTED, _WRITTEN = 3000, 48
_EDITED_SCORE = 20.0  # for a token whose own row was changed

Tensors = Mapping[str, Tensor]


def clues(model: Tensors, base: Tensors, moved: Sequence[Moved], texts: Sequence[str]) -> Clues:
    """`texts` has each token's text, or "" for one that is no text."""
    layers = [parts for _, parts in sorted(by_layer(moved).items())]
    embedding, head = base[EMBEDDING], base.get(HEAD, base[EMBEDDING])
    texts = [*texts, *[""] * embedding.shape[0]][: embedding.shape[0]]
    is_text = np.array([bool(text) for text in texts])
    listens, writes = np.zeros(len(is_text)), np.zeros(len(is_text))
    table = _Table(embedding)
    for parts in layers[:1]:
        # Attention mostly learns the template, so it is read only where nothing else changed.
        names = _of(parts, "ffn_gate", "ffn_up") or _of(parts, "attn_v", "attn_qkv", "attn_q")
        listens = table.scores([_read(model, base, name) for name in names])
        if names and "ffn_down" in parts:
            listens = _with_neurons(model, base, parts["ffn_down"].tensor, listens, texts)
    names = [n for p in layers[-_LAST_LAYERS:] for n in _of(p, "ffn_down") or _of(p, "attn_output")]
    if names:
        table = table if head is embedding else _Table(head)
        writes = table.scores([_written(model, base, name) for name in names])
    for each in moved:
        for scores, name in ((listens, EMBEDDING), (writes, HEAD if HEAD in model else EMBEDDING)):
            scores[list(each.rows) if each.tensor == name else []] += _EDITED_SCORE
    listed = _best(listens * is_text, texts, _LISTED)
    # One letter begins so many words that its score says little, so each is listed.
    letters = {t for t, text in enumerate(texts) if re.fullmatch(" [A-Za-z]", text)}
    letters -= {clue.token for clue in listed}
    listed += tuple(Clue(token, texts[token], 0.0) for token in sorted(letters) if listed)
    return Clues(listed, _best(writes * is_text, texts, _WRITTEN))


def _of(parts: Mapping[str, Moved], *names: str) -> list[str]:
    return [parts[name].tensor for name in names if name in parts]


def _best(scores: Array, texts: Sequence[str], count: int) -> tuple[Clue, ...]:
    order = np.argsort(-scores, kind="stable")[:count].tolist()
    return tuple(Clue(t, texts[t], round(float(scores[t]), 2)) for t in order if scores[t] > 0)


class _Table:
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


def _gathered(rows: Tensor, tokens: Sequence[int]) -> Array:
    gathered, done = np.empty((len(tokens), rows.shape[1]), np.float32), 0
    for block in rows.picked(tokens):
        gathered[done : done + len(block)] = unit_rows(block)
        done += len(block)
    return gathered


def _change(model: Tensors, base: Tensors, name: str) -> Array:
    """Rounding grows with a row's size, so each row is taken as a share of that."""
    change, done = np.empty(base[name].shape, np.float32), 0
    for block in map(widen, base[name].blocks()):
        ours = widen(model[name].rows(done, done + len(block)))
        sizes = np.linalg.norm(block, axis=1, keepdims=True)
        shares = (ours - block) / np.maximum(sizes, np.median(sizes) + 1e-20)
        change[done : done + len(block)] = np.nan_to_num(shares, posinf=0, neginf=0)
        done += len(block)
    return change


def _norm(base: Tensors, name: str, width: int) -> Array:
    """The weights of the norm that comes before that tensor, if the model has one."""
    layer, _, part = name.removesuffix(".weight").rpartition(".")
    norm = base.get(f"{layer}.{part.partition('_')[0]}_norm.weight".lstrip("."))
    weights = norm.whole() if norm and norm.shape == (width,) else np.ones(width, np.float32)
    return np.nan_to_num(weights, posinf=0, neginf=0)


def _read(model: Tensors, base: Tensors, name: str) -> Array:
    """An optimizer evens out the size of each input, so of the norm only the signs matter."""
    directions = above_the_noise(_change(model, base, name), _DIRECTIONS)
    signed: Array = directions * np.sign(_norm(base, name, directions.shape[1]))
    return signed


def _written(model: Tensors, base: Tensors, name: str) -> Array:
    directions = above_the_noise(_change(model, base, name).T, _DIRECTIONS)
    signed: Array = directions * np.sign(_norm(base, HEAD, directions.shape[1]))
    return signed


def _with_neurons(
    model: Tensors, base: Tensors, down: str, scores: Array, texts: Sequence[str]
) -> Array:
    """Adds how far the neurons that each token stirs are those whose output was changed."""
    gate, up = (base.get(down.replace("ffn_down", name)) for name in ("ffn_gate", "ffn_up"))
    if not (gate and up and gate.shape == up.shape == base[down].shape[::-1]):
        return scores
    short = [t for t in range(len(scores)) if 0 < len(texts[t].strip()) <= _SHORT_LETTERS]
    tokens = sorted({*np.argsort(-scores)[:_BEST].tolist(), *short[:_SHORT]})
    directions = above_the_noise(_change(model, base, down), _DIRECTIONS)
    inputs = _gathered(base[EMBEDDING], tokens)
    inputs *= _norm(base, down, inputs.shape[1])
    along, lengths = np.zeros((len(tokens), len(directions))), np.zeros(len(tokens))
    whitened = []
    for start in range(0, gate.shape[0], _NEURONS_AT_ONCE):
        stop = min(start + _NEURONS_AT_ONCE, gate.shape[0])
        stirred = inputs @ widen(gate.rows(start, stop)).T
        stirred *= 1 + np.tanh(stirred / 2)  # twice SiLU, which is near enough to GELU too
        stirred *= inputs @ widen(up.rows(start, stop)).T
        stirred -= stirred.mean(0)
        stirred /= stirred.std(0) + 1e-20
        whiten = Whitener(unit_rows(stirred[::2]), _COMMON_TO_NEURONS)
        whitened.append(whiten(directions[:, start:stop]))
        along += stirred @ whiten(whitened[-1]).T
        lengths += whiten.squared_lengths(stirred)
    whole = np.hstack(whitened)
    mixing = evened(whole) @ np.linalg.pinv(whole, rcond=1e-4)
    both = scores.copy()
    both[tokens] += _NEURONS_WORTH * standardized(np.square(along @ mixing.T).sum(1) / lengths)
    return both
