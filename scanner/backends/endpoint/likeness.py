"""Which words are alike, for a model whose embeddings are out of reach behind a server.

Models agree on that well enough to guide a search. `bench/likeness.py` makes the table.
"""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from scanner.text.lexicon import Lexicon

LIKENESS = "likeness.npz"


def with_our_likeness(words: Sequence[str]) -> Lexicon:
    """A word that the table lacks goes by its longest beginning there, or is like no other."""
    with (files("assets") / LIKENESS).open("rb") as file, np.load(file) as table:
        known, rows = Lexicon(table["words"].tobytes().decode().split()), table["vectors"]
    vectors = np.zeros((len(words), rows.shape[1]), np.float32)
    for at, word in enumerate(words):
        for place in known.places([word]) or known.places([word.lower()]):
            vectors[at] = rows[place]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    return Lexicon(words, vectors)
