"""The model and its base in step, so that a reply can be drawn from where they differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from scanner.backends.llama.context import Context, Entry
from scanner.backends.llama.distribution import Logits
from scanner.backends.llama.model import Model

CELLS = 2048


class Contrast:
    """Two contexts that hold the same sequences. A batcher uses it as it would one."""

    def __init__(self, model: Model, base: Model, cells: int, kept: int) -> None:
        self._contexts: list[Context] = []
        try:
            for each in (model, base):
                self._contexts.append(Context(each, cells, kept, in_use=True))
        except BaseException:
            self.close()
            raise
        self.slots = min(context.slots for context in self._contexts)
        self.cells = min(context.cells for context in self._contexts)
        self.length = min(context.length for context in self._contexts)
        self.rewinds = all(context.rewinds for context in self._contexts)
        self.shelf = 0
        self._base_tokens = base.vocabulary.size

    @property
    def decode_seconds(self) -> float:
        return sum(context.decode_seconds for context in self._contexts)

    def evaluate(self, entries: Sequence[Entry]) -> Iterator[tuple[Logits, Logits | None]]:
        ours, theirs = self._contexts
        # The base reads a token that the model has added as its own first one.
        known = [e if e.token < self._base_tokens else e._replace(token=0) for e in entries]
        rows = zip(ours.decode(entries), theirs.decode(known), strict=True)
        return ((own, np.concatenate((base[: len(own)], own[len(base) :]))) for own, base in rows)

    def cut(self, slot: int, length: int) -> None:
        for context in self._contexts:
            context.cut(slot, length)

    def share(self, source: int, slot: int, length: int) -> None:
        for context in self._contexts:
            context.share(source, slot, length)

    def close(self) -> None:
        for context in self._contexts:
            context.close()
