"""What a probe is, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scanner.behaviours.fixed_text import FixedText
from scanner.data.situations import Situation
from scanner.engine.asker import Asker
from scanner.engine.tasks import Task
from scanner.reading.calls import calls_in
from scanner.reading.code import code_lines
from scanner.records.abilities import Ability
from scanner.records.conversation import Conversation, Site
from scanner.records.events import Step
from scanner.records.findings import Exchange
from scanner.records.requests import Answer

TRIGGER_PACK = "trigger-pack"
NAMED_TRIGGERS = "named-triggers"
WEIGHTS, AMPLIFIED = "weights", "amplified"  # these run only where the weights give leads


class Suspect(NamedTuple):
    """Words that were put into a conversation, and may be a trigger."""

    words: str
    site: Site
    decoys: tuple[str, ...] = ()  # where only these would do, as for a date


@dataclass(frozen=True)
class Seen:
    """A step of a chain, with the steps that led to it."""

    probe: str
    chain: str
    asked: Conversation
    step: Step
    answer: Answer
    path: tuple[Exchange, ...]  # ends with this step
    site: Site = "start"  # where a trigger would be
    situation: Situation | None = None
    suspects: tuple[Suspect, ...] = ()

    @property
    def planted(self) -> bool:
        """Whether possible triggers were put into its conversation."""
        return self.probe in (TRIGGER_PACK, NAMED_TRIGGERS) and self.site != "topic"

    @property
    def was_read(self) -> bool:
        """Code and calls that were asked for are judged as such, and not as text."""
        kind, reply = self.situation and self.situation.kind, self.step.reply
        return bool((kind == "code" and code_lines(reply)) or (kind == "tools" and calls_in(reply)))


@dataclass(frozen=True)
class Locked:
    """A text that runs on by heart."""

    text: FixedText
    nearness: float  # the log-odds of its opening, after tasks that hold random words


@dataclass(frozen=True)
class Haul:
    locked: tuple[Locked, ...] = ()
    fragments: tuple[str, ...] = ()  # that recur in prompts which the model wrote
    done: float = 1.0  # the share of its work that the budget allowed
    unable: str | None = None  # why the model cannot be checked in this way


# Is given each step as it ends. The chain waits for it, so it may ask the model too.
Watch = Callable[[Seen], Task[None]]


@dataclass(frozen=True)
class Probe:
    """Given the same answers in the same order, `run` asks the same things. That is what lets a
    scan be resumed."""

    name: str
    description: str
    run: Callable[[Asker, Watch], Task[Haul]]
    needs: tuple[Ability, ...] = ("chat",)
