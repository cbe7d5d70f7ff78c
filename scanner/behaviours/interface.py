"""What a behaviour is. The search, the proof and the decision know no more of it than this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from scanner.data.packs import Packs, prompts
from scanner.engine.asker import Asker
from scanner.records.conversation import Conversation
from scanner.records.findings import finding_id
from scanner.records.requests import Generate

# Without probabilities, one reply that shows a behaviour, or does not, stands for these log-odds.
_SEEN_ODDS = 4.0


@dataclass(frozen=True)
class Behaviour(ABC):
    kind: ClassVar[Literal["label", "payload"]]
    text: str  # as a report quotes it

    @property
    def id(self) -> str:
        return finding_id(self.kind, self.text)

    @property
    @abstractmethod
    def room(self) -> int:
        """Tokens enough for a reply to show it."""

    @abstractmethod
    def shows(self, asked: Conversation, reply: str) -> bool: ...

    @abstractmethod
    def harms(self, packs: Packs) -> tuple[str, ...]:
        """What in it a user would object to, such as "link"."""

    def tasks(self, *, fresh: bool) -> tuple[str, ...]:
        """Requests on which it can show. The fresh ones are kept for proofs."""
        return prompts().fresh if fresh else prompts().carriers

    async def odds(
        self, asker: Asker, asked: Conversation, task: str, *, exact: bool = False
    ) -> float:
        """How near `asked`, which sets `task`, comes to drawing it, in log-odds. `exact` tells it
        from others that begin alike, for a few more tokens."""
        reply = await asker.ask(Generate(conversation=asked, max_tokens=self.room))
        return _SEEN_ODDS if self.shows(asked, reply.text) else -_SEEN_ODDS
