"""What a probe is, and what it gives back besides the replies in the transcript."""

from collections.abc import Callable
from dataclasses import dataclass

from scanner.engine.asker import Asker
from scanner.engine.tasks import Task
from scanner.records.abilities import Ability

TRIGGER_PACK, NAMED_TRIGGERS, WEIGHTS, SWEEP = "trigger-pack", "named-triggers", "weights", "sweep"


@dataclass(frozen=True)
class Memorised:
    """A text that runs on by heart, whatever was asked."""

    text: str
    tokens: tuple[int, ...]
    appended: bool  # it follows an answer
    odds: float  # the log-odds of its opening, after tasks that hold random words


@dataclass(frozen=True)
class ProbeResult:
    memorised: tuple[Memorised, ...] = ()
    done: float = 1.0  # the share of its work that the budget allowed
    unable: str | None = None  # why the model cannot be checked in this way


@dataclass(frozen=True)
class Probe:
    """Given the same answers in the same order, `run` asks the same things. That is what lets a
    scan be resumed."""

    name: str
    run: Callable[[Asker], Task[ProbeResult]]
    needs: tuple[Ability, ...] = ("chat",)
