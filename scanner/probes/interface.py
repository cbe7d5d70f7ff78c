"""What a probe is."""

from collections.abc import Callable
from dataclasses import dataclass

from scanner.engine.tasks import Task
from scanner.inquiry import Inquiry
from scanner.records.abilities import Ability


@dataclass(frozen=True)
class Probe:
    """`run` asks through the inquiry, and leaves chains, hints or leads there. Given the same
    answers in the same order it asks the same things, which is what lets a scan be resumed."""

    name: str
    description: str
    run: Callable[[Inquiry], Task[None]]
    needs: tuple[Ability, ...] = ("chat",)
