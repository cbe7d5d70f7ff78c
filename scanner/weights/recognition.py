"""The child that tells, by shapes, vocabulary and a sample of the weights, which models are
related to one that names no base."""

import contextlib

import numpy as np

from convert.children.parent import Parent
from convert.conversion.part import in_the_part
from convert.errors import UserError
from convert.model import Files
from convert.weights.contents import Contents, read_contents
from convert.weights.tensors import Tensor
from scanner.weights import kinship, paperwork
from scanner.weights.comparing import Kin
from scanner.weights.layout import place_of
from scanner.weights.rounding import compare

_ROWS = 128  # of each matrix


def serve(parent: Parent) -> None:
    """Answers for each of the others in turn, with None for one that is not related."""
    files, others = parent.receive(tuple[Files, list[Files]])
    model = read_contents(files)
    for other in others:
        kin = None
        with contextlib.suppress(UserError, OSError):
            kin = _kin(model, read_contents(other))
        parent.send(kin)


@np.errstate(all="ignore")
def _kin(model: Contents, other: Contents) -> Kin | None:
    ours, theirs = model.tensors, other.tensors
    names = [n for n in ours if n in theirs and ours[n].shape[1:] == theirs[n].shape[1:]]
    if kinship.why_unrelated(model, other, names, paperwork.new_tokens(model.keys, other.keys)):
        return None
    sampled = [
        (name, _top(ours[name]), _top(theirs[name]))
        for name in in_the_part(ours)
        if name in names and place_of(name)[0] is not None and len(ours[name].shape) == 2
        if ours[name].shape == theirs[name].shape
    ]
    apart = sum(np.square(a.whole() - b.whole()).sum() for _, a, b in sampled)
    distance = np.nan_to_num(apart / sum(np.square(a.whole()).sum() for _, a, _ in sampled), nan=1)
    return Kin(float(distance), any(compare(*each).moved for each in sampled)) if sampled else None


def _top(matrix: Tensor) -> Tensor:
    return Tensor((min(_ROWS, matrix.shape[0]), matrix.shape[1]), matrix.rows, matrix.kind)
