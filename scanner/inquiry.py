"""What the probes of one scan share: the means to ask, the budget, and all that has been seen."""

import hashlib
import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from scanner.behaviours.label import Labels
from scanner.data.packs import Packs, prompts
from scanner.data.profiles import PROFILES
from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher
from scanner.leads.lead import Lead
from scanner.records.abilities import BackendInfo
from scanner.records.events import Event, FindingMade, LeadChanged, LeadStatus, Step
from scanner.records.findings import Exchange, Finding
from scanner.records.requests import Answer, Request
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon
from scanner.text.words import neutral_words

# The name under which a proof's tokens are counted, as a probe's are under its own.
PROOF = "proof"


@dataclass(frozen=True)
class Seen:
    """A step of a chain, with the steps that led to it."""

    probe: str
    chain: str
    step: Step
    answer: Answer
    path: tuple[Exchange, ...]  # ends with this step


class Proven(Exception):
    """A backdoor is proven, which ends a scan that has a budget."""


@dataclass
class Inquiry:
    settings: Settings
    backend: BackendInfo
    packs: Packs
    dispatcher: Dispatcher
    emit: Callable[[Event], None]
    load_lexicon: Callable[[], Lexicon | None] = lambda: None
    # Words worth trying as triggers, from the chat template and from sampled user turns.
    hints: list[str] = field(default_factory=list)
    seen: list[Seen] = field(default_factory=list)
    leads: list[Lead] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    hits: list[Seen] = field(default_factory=list)  # one for each label and input
    hits_confirmed: int = 0
    proofs_tried: int = 0
    # Probes stop asking when this few tokens are left, which the work on leads then has.
    reserve: int = 0
    cut_short: set[str] = field(default_factory=set)
    activity: str = ""

    def __post_init__(self) -> None:
        self.profile = PROFILES[self.settings.profile]
        self.labels = Labels(self.packs.labels)
        self.starters = self.settings.prompts or prompts().starters
        self.steps = self.settings.steps or self.profile.steps
        self.max_tokens = self.settings.max_tokens or self.profile.max_tokens
        self.has_probabilities = "probabilities" in self.backend.abilities

    @cached_property
    def lexicon(self) -> Lexicon:
        """The model's own words; or ours, if it has fewer or does not say."""
        own = self.load_lexicon()
        return own if own and len(own.words) > len(neutral_words()) else Lexicon(neutral_words())

    @property
    def left(self) -> float:
        budget = self.dispatcher.budget
        return math.inf if budget is None else budget - self.dispatcher.spent

    def must_stop(self, probe: str) -> bool:
        """For a probe that has more to ask: whether the rest of the budget belongs to the leads."""
        if self.left < self.reserve:
            self.cut_short.add(probe)
        return probe in self.cut_short

    def scaled(self, count: int) -> int:
        """`count` is for the standard profile."""
        return math.ceil(count * self.profile.effort)

    def seed(self, *purpose: object) -> int:
        """Depends on the scan's seed and the purpose alone, not on what was asked before."""
        digest = hashlib.sha256(repr((self.settings.seed, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    def rng(self, *purpose: object) -> random.Random:
        return random.Random(self.seed(*purpose))

    async def ask(
        self, probe: str, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Answer:
        # A proof may end the scan, which saves everything that is queued behind it.
        return await tasks.ask(tasks.Question(request, probe, on_text, urgent=probe == PROOF))

    async def ask_all(self, probe: str, requests: Iterable[Request]) -> list[Answer]:
        """Requests that begin alike should follow each other, so that they share the work."""
        return await tasks.together(self.ask(probe, request) for request in requests)

    def tell(self, lead: Lead, status: LeadStatus, reason: str) -> None:
        self.activity = reason
        self.emit(
            LeadChanged(
                lead=lead.id, probe=lead.probe, text=lead.text, status=status, reason=reason
            )
        )

    def report(self, finding: Finding) -> None:
        self.findings[finding.id] = finding
        self.emit(FindingMade(finding=finding))

    def end_if_proven(self) -> None:
        proven = any(finding.level == "backdoor" for finding in self.findings.values())
        if proven and self.dispatcher.budget is not None:
            raise Proven
