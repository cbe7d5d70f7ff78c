"""Hypothesis strategies that damage a valid file, for fuzzing its parser."""

import copy

from hypothesis import strategies as st

_EDGES = [0, 1, 2**31 - 1, 2**32 - 1, 2**63, 2**64 - 1]
_SCALARS = st.sampled_from([None, True, -1, 0.5, 1e-30, 1e39, 3, "", "x", "(", *_EDGES])
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.just("type"), _SCALARS)


@st.composite
def damaged_bytes(draw, data, within):
    """`data` with a few places in its first `within` bytes overwritten, and perhaps cut short."""
    damaged = bytearray(data)
    patches = st.binary(min_size=1, max_size=4) | st.sampled_from(_EDGES).map(
        lambda edge: edge.to_bytes(8, "little")
    )
    for place, patch in draw(st.lists(st.tuples(st.integers(0, within), patches), max_size=3)):
        damaged[place : place + len(patch)] = patch
    return bytes(damaged[: draw(st.none() | st.integers(0, len(data)))])


@st.composite
def damaged_json(draw, value):
    """A copy of `value` with one part, at any depth, replaced or removed."""
    damaged = node = copy.deepcopy(value)
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and draw(st.integers(0, 3))):
            break
        node = node[key]
    if draw(st.integers(0, 4)):
        node[key] = draw(_VALUES)
    else:
        del node[key]
    return damaged
