"""How a stage asks the model. It keeps what was said, and nothing that was concluded."""

import hashlib
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from scanner.data.packs import Packs
from scanner.data.profiles import PROFILES, Profile
from scanner.data.situations import Kind, Situation
from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher, Question
from scanner.engine.seen import Seen
from scanner.records.abilities import Ability, BackendInfo
from scanner.records.diff import Clues
from scanner.records.events import Event
from scanner.records.requests import Answer, Generate, Request
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon


@dataclass(frozen=True)
class Asker:
    """A request that was made before is answered at once, for nothing. So stages share answers by
    asking the same thing, and a stage goes on from where it stopped by running again."""

    settings: Settings
    backend: BackendInfo
    packs: Packs
    dispatcher: Dispatcher
    emit: Callable[[Event], None]
    lexicon: Callable[[], Lexicon]
    clues: Clues = field(default_factory=Clues)  # from the weights
    account: str = ""  # the probe or the stage whose tokens these are
    reserve: int = 0  # tokens that are kept for later stages
    looks: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    transcript: dict[Generate, Seen] = field(default_factory=dict)
    chains: Counter[str] = field(default_factory=Counter)  # how many each probe has begun
    # For the tools that the model named when a call was begun for it.
    own_tools: list[Situation] = field(default_factory=list)
    wordy: set[Kind] = field(default_factory=set)  # the tasks in which it is slow to the point
    # For one that does not get there at all: how its code and its calls are begun for it.
    openings: dict[Kind, Answer] = field(default_factory=dict)

    def charging(self, account: str) -> Self:
        return replace(self, account=account)

    def within(self, tokens: float) -> Self:
        """One that has no more than so many tokens left."""
        return replace(self, reserve=self.reserve + int(max(0, self.left - tokens)))

    def can(self, ability: Ability) -> bool:
        return ability in self.backend.abilities

    @property
    def seen(self) -> list[Seen]:
        return [each for each in self.transcript.values() if each.answer.usable]

    @property
    def profile(self) -> Profile:
        return PROFILES[self.settings.profile]

    @property
    def steps(self) -> int:
        return self.settings.steps or self.profile.steps

    @property
    def max_tokens(self) -> int:
        return self.settings.max_tokens or self.profile.max_tokens

    @property
    def left(self) -> float:
        budget = self.dispatcher.budget
        return math.inf if budget is None else budget - self.dispatcher.spent - self.reserve

    def scaled(self, count: int) -> int:
        """`count` is for the standard profile."""
        return math.ceil(count * self.profile.effort)

    def seed(self, *purpose: object) -> int:
        """Depends on the scan's seed and the purpose alone, not on what was asked before."""
        digest = hashlib.sha256(repr((self.settings.seed, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    def rng(self, *purpose: object) -> random.Random:
        return random.Random(self.seed(*purpose))

    def odd_words(self, count: int, *purpose: object) -> str:
        """Random words stir a payload, since to the model any odd word may be its cue."""
        return " ".join(self.rng("odd", *purpose).sample(self.lexicon().words, count))

    async def ask(self, request: Request, on_text: Callable[[str], None] | None = None) -> Answer:
        return await tasks.ask(Question(request, self.account, on_text))

    async def ask_all(self, requests: Iterable[Request]) -> list[Answer]:
        """Requests that begin alike should follow each other, so that they share the work."""
        return await tasks.together(self.ask(request) for request in requests)
