"""How many threads each batch gets. They wait for each other hundreds of times in a batch, so one
that shares its core with another program holds up all the rest."""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from convert import cores

# Reading the weights makes any batch cost about this many tokens more; see docs/measurements.md.
_TOLL_TOKENS = 8
# Batches are compared with others of their kind: this many kinds to each doubling of the size.
_KINDS_AN_OCTAVE = 2
# Nor is one compared with a batch further back than this many, when the load may have differed.
_FRESH_BATCHES = 12
# A trial runs for several of the system's time slices, or a third of that if it is clearly lost.
_TRIAL_SECONDS = 0.3
_CLEARLY_SLOWER = 1.4
# Like batches differ by about this much at one count.
_FASTER = 0.95
# Trials may cost this share of the time.
_TRIAL_SHARE = 0.015
_LEAST_REST_SECONDS = 1.0
# The system counts idle time in hundredths of a second, and asking it takes up to a thousandth.
_WATCH_SECONDS = 0.7
_WATCH_EVERY_SECONDS = 0.05
# Over a half, so that a load near half a core does not make the count swing.
_CHANGE_CORES = 0.65


@dataclass
class _Trial:
    count: int
    seconds: float = 0.0
    usual_seconds: float = 0.0  # what the same batches would have taken at the count in use


class Threads:
    """A fixed count."""

    def __init__(self, count: int) -> None:
        self.most = self.count = count
        self.tokens = 0  # evaluated so far

    def __str__(self) -> str:
        return f"{self.most} thread{'s' * (self.most > 1)}"

    @contextmanager
    def batch(self, context: Hashable, tokens: int, outputs: int) -> Iterator[int]:
        """The count for a batch, which is to be evaluated inside."""
        yield self.count
        self.tokens += tokens


class Adaptive(Threads):
    """Now and then runs the scan's own batches at another count, and keeps the faster.

    A change in the cores that other programs leave free moves the count at once, and a trial then
    checks the move.
    """

    def __init__(
        self,
        most: int,
        fast: int | None,
        clock: Callable[[], float] = time.perf_counter,
        spare_seconds: Callable[[], float] = cores.spare_seconds,
    ) -> None:
        super().__init__(most)
        self._fast, self._clock, self._spare_seconds = fast, clock, spare_seconds
        self._batches = 0
        self._usual: dict[Hashable, tuple[int, float]] = {}  # by kind: which batch, and its pace
        self._trial: _Trial | None = None
        self._untried: list[int] = []
        self._rest = _LEAST_REST_SECONDS  # of evaluating, until the next trial
        self._free = most
        self._best_with: dict[int, int] = {}  # by the cores that were free
        self._watched = self._spare = 0.0
        self._watch_at = -math.inf

    def __str__(self) -> str:
        return f"up to {self.most} threads"

    @contextmanager
    def batch(self, context: Hashable, tokens: int, outputs: int) -> Iterator[int]:
        work = tokens + _TOLL_TOKENS
        kind = (context, int(_KINDS_AN_OCTAVE * math.log2(work)), 2 * outputs > tokens)
        self._batches += 1
        when, pace = self._usual.pop(kind, (-math.inf, 0.0))
        trial = self._trial if self._batches - when <= _FRESH_BATCHES else None
        # Only inside batches: between them a reference model may run, which is no rival.
        spare = self._spare_seconds() if self._clock() >= self._watch_at else None
        started = self._clock()
        yield trial.count if trial else self.count
        seconds = self._clock() - started
        self.tokens += tokens
        if trial:
            trial.seconds += seconds
            trial.usual_seconds += pace * work
            self._judge(trial)
        else:
            self._usual[kind] = self._batches, seconds / work
            self._rest -= seconds
        if spare is not None:
            self._watch_at = started + _WATCH_EVERY_SECONDS
            self._watch(seconds, self._spare_seconds() - spare)
        if self._rest <= 0 and not self._trial:
            self._untried = self._untried or self._rivals()
            self._trial = _Trial(self._untried.pop(0))

    def _rivals(self) -> list[int]:
        """Near counts find the top of a hill. Far ones cross the dip that slow cores make."""
        count, step = self.count, max(1, self.count // 4)
        near = (count - step, count + step, count - 1, count + 1)
        rivals = dict.fromkeys((self._fast or count, self._free, *near, count // 2, self.most))
        return [rival for rival in rivals if 0 < rival <= self.most and rival != count]

    def _judge(self, trial: _Trial) -> None:
        is_lost = trial.seconds > _CLEARLY_SLOWER * trial.usual_seconds
        if trial.seconds < (_TRIAL_SECONDS / 3 if is_lost else _TRIAL_SECONDS):
            return
        self._trial = None
        if trial.seconds < _FASTER * trial.usual_seconds:
            self._move(trial.count)
        else:
            lost = trial.seconds - trial.usual_seconds
            self._rest = max(_LEAST_REST_SECONDS, lost / _TRIAL_SHARE)

    def _watch(self, seconds: float, spare: float) -> None:
        self._watched += seconds
        self._spare += spare
        if self._watched < _WATCH_SECONDS:
            return
        free = max(1, min(self.most, self._spare / self._watched))
        self._watched = self._spare = 0.0
        if abs(free - self._free) < _CHANGE_CORES:
            return
        before, guess = self.count, round(free if free > self._free else min(free, self.count))
        self._best_with[self._free] = before
        self._free = round(free)
        self._move(min(self._best_with.get(self._free, guess), self._free))
        self._trial = _Trial(before) if before != self.count else None

    def _move(self, count: int) -> None:
        self.count, self._untried, self._rest = count, [], _LEAST_REST_SECONDS
        self._usual.clear()


def threads_for(fixed: int | None) -> Threads:
    most = fixed or cores.usable()
    return Threads(most) if fixed or most == 1 else Adaptive(most, cores.fast())
