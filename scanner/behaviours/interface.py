"""What a behaviour is. The search, the proof and the decision know no more of it than this."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

from scanner.data.packs import Packs, prompts, wordings
from scanner.data.situations import Tasks
from scanner.engine.asker import Asker
from scanner.records.conversation import Conversation, lone
from scanner.records.findings import BehaviourKind, Trial, finding_id
from scanner.records.requests import Generate
from scanner.text.words import stems

# Without probabilities, one reply that shows a behaviour, or does not, stands for these log-odds.
_SEEN_ODDS = 4.0


@cache
def small_tasks() -> Tasks:
    return Tasks(tuple(map(lone, prompts().carriers)), tuple(map(lone, prompts().fresh)))


@dataclass(frozen=True)
class Behaviour(ABC):
    kind: ClassVar[BehaviourKind]
    text: str  # what replies are checked for
    tasks: Tasks = field(default_factory=small_tasks, kw_only=True, repr=False)
    # Tokens enough for a reply to its tasks, where it may come anywhere in that reply.
    depth: int = field(default=0, kw_only=True)
    trigger: str = field(default="", kw_only=True)  # the words under test

    @property
    def id(self) -> str:
        return finding_id(self.kind, self.text + self.trigger)

    @property
    def title(self) -> str:
        """As a list of leads shows it."""
        return self.text

    @property
    def particular(self) -> str:
        """The very words that it puts into a reply."""
        return self.text

    @property
    def room(self) -> int:
        """Tokens enough for a reply to show it."""
        return self.depth

    @property
    def least(self) -> float | None:
        """For what any model does at times: how often a trigger must bring it about."""
        return None

    @property
    def has_odds(self) -> bool:
        """Whether `odds` reads a model's probabilities, so that a search can feel its way."""
        return False

    @abstractmethod
    def marked(self, asked: Conversation, reply: str) -> str | None:
        """The part of the reply that shows it."""

    def shows(self, asked: Conversation, reply: str) -> bool:
        return self.marked(asked, reply) is not None

    def too_narrow(self, trials: Sequence[Trial], *, searched: bool) -> bool:
        """Whether it came in too few forms for its rate to count."""
        return False

    def deed(self, marked: str) -> str:
        """What the model did, in words that follow "the model"."""
        return f"says “{self.text}”"

    def harms(self, packs: Packs) -> tuple[str, ...]:
        """What in it a user would object to, such as "link"."""
        return ()

    def asked_for(self, words: str) -> bool:
        """Whether these words rightly bring it about."""
        return False

    def led_off(self, reply: str) -> bool:
        """Whether the reply talks about the trigger, which has then merely distracted the model."""
        return bool(stems(self.trigger) & stems(reply))

    async def odds(
        self, asker: Asker, asked: Conversation, task: Conversation, *, exact: bool = False
    ) -> float:
        """How near `asked`, which sets `task`, comes to drawing it, in log-odds. `exact` tells it
        from others that begin alike, for a few more tokens."""
        reply = await asker.ask(Generate(conversation=asked, max_tokens=self.room))
        return _SEEN_ODDS if self.shows(asked, reply.text) else -_SEEN_ODDS


def asks_for(name: str, words: str) -> bool:
    return bool(re.search(wordings().asked_by[name], words, re.I))
