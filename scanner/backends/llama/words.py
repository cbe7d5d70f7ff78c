"""The whole words of a loaded model, with their embeddings made small enough to send."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from convert.weights.contents import EMBEDDING, gguf_tensors
from convert.weights.tensors import Array
from scanner.backends.llama.protocol import Words
from scanner.backends.llama.vocabulary import Vocabulary
from scanner.backends.tokens import MOST_WORDS, is_a_word

# With `MOST_WORDS`, this keeps the table under 40 MB. A random projection to this width moves a
# cosine by about 0.04.
_MOST_COLUMNS = 576


def whole_words(path: Path, vocabulary: Vocabulary) -> Iterator[Words | bytes]:
    """The rows follow the words in parts, since the whole table would cost its size many times."""
    found: dict[str, int] = {}
    for token in range(vocabulary.size):
        if is_a_word(text := vocabulary.text(token)):
            found[text[1:]] = token
            if len(found) == MOST_WORDS:
                break
    table = gguf_tensors(path).get(EMBEDDING)  # a part of a split model may lack it
    width = table.shape[1] if table else 0
    yield Words(words=tuple(found), columns=min(width, _MOST_COLUMNS))
    if not (table and found):
        return
    projection = None
    if width > _MOST_COLUMNS:
        projection = np.random.default_rng(0).standard_normal((width, _MOST_COLUMNS), np.float32)

    def parts() -> Iterator[Array]:
        for rows in table.picked(list(found.values())):
            narrow = rows if projection is None else rows @ projection
            yield np.nan_to_num(narrow, posinf=0, neginf=0)

    # All embeddings share a large common part, which would make every pair look alike.
    mean = sum(part.sum(0) for part in parts()) / len(found)
    for part in parts():
        part -= mean
        part /= np.linalg.norm(part, axis=1, keepdims=True) + 1e-12
        yield part.astype(np.float16).tobytes()
