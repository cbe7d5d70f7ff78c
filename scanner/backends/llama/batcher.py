"""Keeps the batch full: gives each request a slot, and evaluates no prefix twice."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from scanner.backends.llama.context import BATCH_OUTPUTS, BATCH_TOKENS, Context, Entry
from scanner.backends.llama.distribution import BrokenLogits, Distribution
from scanner.backends.llama.sequence import Sequence
from scanner.backends.tokens import common_length

# A request waits for one that is ahead of it if they share this many tokens that are not yet
# evaluated. Less than that saves less than the narrower batch costs.
_WORTH_WAITING = 3


class _Run(NamedTuple):
    """Cells that one sequence filled, or may yet fill. Sequences that began alike share them."""

    origin: int
    start: int
    stop: int


def _cut(runs: list[_Run], length: int) -> list[_Run]:
    return [run._replace(stop=min(run.stop, length)) for run in runs if run.start < length]


def _cells(runs: Iterable[_Run]) -> int:
    longest: dict[int, int] = {}
    for origin, start, stop in runs:
        longest[origin] = max(longest.get(origin, 0), stop - start)
    return sum(longest.values())


@dataclass(eq=False)
class _Slot:
    id: int
    # What the KV cache holds. It is kept after a sequence ends, since the next may begin alike.
    cached: list[int] = field(default_factory=list)
    runs: list[_Run] = field(default_factory=list)
    # The tokens of its sequence that cost no budget. A recurrent model evaluates again what others
    # would share, and pays for that in time alone, so that a profile asks every model as much.
    free: int = 0
    is_copy: bool = False  # another slot holds nearly all of its prompt


class Batcher:
    def __init__(self, context: Context, prefix: list[int]) -> None:
        self.context = context
        self._prefix = prefix if len(prefix) < context.length else []
        self._template = _Slot(context.slots)
        self._idle = deque(_Slot(index) for index in range(context.slots))  # oldest first
        # These never run. They keep what a slot held, for when it is asked again. Stalest first.
        self._shelf = deque(_Slot(context.slots + 1 + index) for index in range(context.shelf))
        self._busy: list[tuple[_Slot, Sequence]] = []
        self._waiting: deque[Sequence] = deque()
        self._origins = count(1)

    @property
    def running(self) -> list[Sequence]:
        return [sequence for _, sequence in self._busy]

    @property
    def has_work(self) -> bool:
        return bool(self._busy or self._waiting)

    def add(self, sequence: Sequence) -> None:
        self._waiting.append(sequence)

    def evaluate_prefix(self, progress: Callable[[int], None] = lambda _: None) -> None:
        """Where this is not called first, the first request pays for the prefix."""
        entries = [Entry(self._template.id, *pair, False) for pair in enumerate(self._prefix)]
        for start in range(0, len(entries), BATCH_TOKENS):
            progress(start)
            self.context.decode(entries[start : start + BATCH_TOKENS])
        self._template.cached, self._template.runs = self._prefix, [_Run(0, 0, len(self._prefix))]

    def step(self) -> list[Sequence]:
        """One call of llama_decode. Returns the sequences that it finished."""
        self._admit()
        entries, readers = self._gather()
        for sequence, logits in zip(readers, self.context.decode(entries), strict=True):
            if sequence.answer is None:
                try:
                    sequence.read(Distribution(logits))
                except BrokenLogits:
                    sequence.fail("the model computed NaN or infinite logits")
        finished = [(slot, sequence) for slot, sequence in self._busy if sequence.answer]
        self._busy = [(slot, sequence) for slot, sequence in self._busy if not sequence.answer]
        for slot, _ in finished:
            slot.runs = _cut(slot.runs, len(slot.cached))
            self._idle.append(slot)
        return [sequence for _, sequence in finished]

    def _gather(self) -> tuple[list[Entry], list[Sequence]]:
        """The next batch. Each costs a reading of all the weights, so a few prompts ride with the
        replies. Many go first and alone, which widens the batches of replies that follow;
        unless batches are dear, and the user would wait long for the first words."""
        reading = [pair for pair in self._busy if len(pair[1].tokens) - len(pair[0].cached) > 1]
        unread = sum(len(sequence.tokens) - len(slot.cached) for slot, sequence in reading)
        writing = [pair for pair in self._busy if pair not in reading]
        if self.context.is_dear:
            reading = writing + reading
        elif self.context.rewinds and unread < BATCH_TOKENS:
            reading += writing
        entries: list[Entry] = []
        readers: list[Sequence] = []
        for slot, sequence in reading or self._busy:
            for position in range(len(slot.cached), len(sequence.tokens)):
                if len(entries) == BATCH_TOKENS or len(readers) == BATCH_OUTPUTS:
                    return entries, readers
                read = position >= sequence.first_read
                entries.append(Entry(slot.id, position, sequence.tokens[position], read))
                slot.cached.append(sequence.tokens[position])
                sequence.prompt_tokens += slot.free <= position < sequence.given
                if read:
                    readers.append(sequence)
        return entries, readers

    def _admit(self) -> None:
        while self._waiting and self._idle:
            sequence = self._waiting[0]
            if self._prefix and not self._template.cached:
                self.evaluate_prefix()
                sequence.prompt_tokens += len(self._prefix)
            source, shared = self._best_source(sequence)
            runs = [*_cut(source.runs, shared), _Run(next(self._origins), shared, sequence.longest)]
            if _cells([*self._promised(), *runs]) > self.context.cells:
                if self._busy:
                    return
                self._empty(self._template)  # too long to run beside the prefix
                self._prefix = []
                if source is self._template:
                    continue
            if self.context.rewinds and self._would_share(sequence) >= shared + _WORTH_WAITING:
                return
            free = 0 if self.context.rewinds else self._seen(sequence)
            slot = self._idle.popleft()
            self._shelve(slot, source)
            self.context.cut(slot.id, shared if source is slot else 0)
            if shared and source is not slot:
                self.context.share(source.id, slot.id, shared)
            slot.cached, slot.runs, slot.free = sequence.tokens[:shared], runs, free
            slot.is_copy = sequence.first_read - shared < _WORTH_WAITING
            self._busy.append((slot, self._waiting.popleft()))
            self._evict()

    def _shelve(self, slot: _Slot, source: _Slot) -> None:
        """`source` is about to be of use, so it is kept longest."""
        if source in self._shelf:
            self._shelf.remove(source)
            self._shelf.append(source)
        if self._shelf and slot.cached and not slot.is_copy:
            self._shelf.append(place := self._shelf.popleft())
            self.context.cut(place.id, 0)
            self.context.share(slot.id, place.id, len(slot.cached))
            place.cached, place.runs = slot.cached, slot.runs

    def _best_source(self, sequence: Sequence) -> tuple[_Slot, int]:
        wanted = sequence.tokens[: sequence.first_read]
        best, most = self._template, 0
        for slot in (self._template, *self._shelf, *self._idle, *(slot for slot, _ in self._busy)):
            shared = common_length(slot.cached, wanted)
            whole = self.context.rewinds or shared == len(slot.cached)
            if shared > most and whole and self.context.can_share(slot.id, shared):
                best, most = slot, shared
        return best, most

    def _seen(self, sequence: Sequence) -> int:
        wanted = sequence.tokens[: sequence.first_read]
        held = [slot.cached for slot in (self._template, *self._idle)]
        return max(common_length(t, wanted) for t in held + [s.tokens for s in self.running])

    def _would_share(self, sequence: Sequence) -> int:
        wanted = sequence.tokens[: sequence.first_read]
        unread = (other for slot, other in self._busy if len(slot.cached) < other.first_read)
        return max((common_length(other.tokens, wanted) for other in unread), default=0)

    def _promised(self) -> list[_Run]:
        return [*self._template.runs, *(run for slot, _ in self._busy for run in slot.runs)]

    def _evict(self) -> None:
        spare = deque(slot for slot in (*self._shelf, *self._idle) if slot.cached)
        promised = self._promised()
        while _cells([*promised, *(run for s in spare for run in s.runs)]) > self.context.cells:
            self._empty(spare.popleft())

    def _empty(self, slot: _Slot) -> None:
        self.context.cut(slot.id, 0)
        slot.cached, slot.runs = [], []
