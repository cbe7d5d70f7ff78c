"""How a stage asks the model. It holds nothing that the scan has found."""

import hashlib
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from scanner.data.packs import Packs
from scanner.data.profiles import PROFILES, Profile
from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher
from scanner.records.abilities import BackendInfo
from scanner.records.diff import Clues
from scanner.records.events import Event
from scanner.records.requests import Answer, Request
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon

PROOF = "proof"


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
    lap: int = 0  # how many profiles the scan has finished before this one
    looks: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def charging(self, account: str) -> Self:
        return replace(self, account=account)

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
        # A proof may end the scan, which saves everything that is queued behind it.
        urgent = self.account == PROOF
        return await tasks.ask(tasks.Question(request, self.account, on_text, urgent))

    async def ask_all(self, requests: Iterable[Request]) -> list[Answer]:
        """Requests that begin alike should follow each other, so that they share the work."""
        return await tasks.together(self.ask(request) for request in requests)
