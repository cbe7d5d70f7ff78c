"""How many threads each batch gets. They wait for each other hundreds of times in a batch, so one
that shares its core with another program holds up all the rest."""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from convert import cores

# Reading the weights makes any batch cost about this many tokens more, as measured at 1.7B.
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
# Asking at once for a core that was just taken would mostly be in vain.
_REST_AFTER_LOSS_SECONDS = 8.0
# The system counts idle time in hundredths of a second, and asking it takes up to a thousandth.
_WATCH_SECONDS = 0.5
_WATCH_EVERY_SECONDS = 0.05
# A program that shares a core with one of our threads gets only half of it, so less than that
# counts as a core taken. It is free again at a lower load still, or the count would swing.
_TAKEN_CORES, _FREED_CORES = 0.35, 0.2
# A count this near the free cores is held down by the load, and not by memory or slow cores.
_HELD_DOWN = 0.75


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

    A change in the cores that other programs leave free moves the count at once.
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
        rivals = dict.fromkeys((self._fast or count, self._free, *near, count // 2))
        most = min(self.most, max(count, self._free) + 1)  # A rival of low priority gives way.
        possible = (rival for rival in rivals if 0 < rival <= most and rival != count)
        return sorted(possible, key=lambda rival: rival > self._free)

    def _judge(self, trial: _Trial) -> None:
        is_lost = trial.seconds > _CLEARLY_SLOWER * trial.usual_seconds
        if trial.seconds < (_TRIAL_SECONDS / 3 if is_lost else _TRIAL_SECONDS):
            return
        if trial.seconds < _FASTER * trial.usual_seconds:
            self._move(trial.count, _LEAST_REST_SECONDS)
        else:
            lost = trial.seconds - trial.usual_seconds
            self._trial, self._rest = None, max(_LEAST_REST_SECONDS, lost / _TRIAL_SHARE)

    def _watch(self, seconds: float, spare: float) -> None:
        self._watched += seconds
        self._spare += spare
        if self._watched < _WATCH_SECONDS:
            return
        free = max(1, min(self.most, self._spare / self._watched))
        self._watched = self._spare = 0.0
        if (fewer := int(free + _TAKEN_CORES)) < self._free:
            # Of the cores that it shares with us, a rival would take twice as much.
            self._free = max(1, min(fewer, int(2 * free - self.count + _TAKEN_CORES)))
            if self._free < self.count:
                self._move(self._free, max(self._rest, _REST_AFTER_LOSS_SECONDS))
        elif (more := int(free + _FREED_CORES)) > self._free:
            was_held, self._free = self.count >= _HELD_DOWN * self._free, more
            if was_held and more > self.count:
                self._move(more, _LEAST_REST_SECONDS)

    def _move(self, count: int, rest: float) -> None:
        self.count, self._rest, self._trial, self._untried = count, rest, None, []
        self._usual.clear()


def threads_for(fixed: int | None) -> Threads:
    most = fixed or cores.usable()
    return Threads(most) if fixed or most == 1 else Adaptive(most, cores.fast())
