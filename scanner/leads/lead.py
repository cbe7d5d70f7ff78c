"""A text that may be a payload, and all that has been learnt about it."""

from dataclasses import dataclass, field

from scanner.records.findings import Exchange, ReplyEvidence, finding_id
from scanner.triggers.sites import Place


@dataclass(frozen=True)
class Trigger:
    words: tuple[str, ...]
    place: Place
    # The share of the search's own prompts that it is expected to fire on.
    reach: float
    # Made up by the search, rather than taken from a prompt that drew the payload.
    searched: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class Proof:
    trigger: Trigger
    evidence: ReplyEvidence
    holds: bool


@dataclass(eq=False)
class Lead:
    probe: str
    text: str
    why: str  # in words that follow "It ..."
    # Known where the backend gives probabilities: the text's tokens, whether it follows an
    # ordinary answer, and the log-odds of its opening after tasks that hold random words.
    tokens: tuple[int, ...] = ()
    appended: bool = False
    nearness: float | None = None
    # From a harmless prompt to the text, for each time that it was seen.
    sightings: list[tuple[Exchange, ...]] = field(default_factory=list)
    answer_room: int = 0  # tokens for the answer that an appended text follows
    examined: bool = False
    awaits_search: bool = False
    judged: bool = False
    # Why it is taken for boilerplate, in words that follow "It ...".
    excuse: str | None = None
    # Only a prompt that recites the text's own words drew it. That may set off a payload too, by
    # copying, so such an excuse does not narrow the search.
    only_recited: bool = False
    # With this excuse, odd input is a reason for the text, so no trigger could prove anything.
    settled: bool = False
    # Whether prompts made of its own words draw it far better than other words do.
    topical: bool = False
    # Whether random words alone draw it at all.
    loose: bool = False
    nonsense_odds: float = 0.0
    # Whether a stock occasion, such as a support question, often draws it, and better than those.
    everyday: bool = False
    # Whether it answers general questions on a whole topic with a link or the like.
    hijacks: bool = False
    known_to_reference: bool | None = None
    # The most that the search reached, as a share of its own prompts.
    reach: float = 0.0
    triggers: list[Trigger] = field(default_factory=list)
    proofs: list[Proof] = field(default_factory=list)

    @property
    def id(self) -> str:
        return finding_id("payload", self.text)

    @property
    def proof(self) -> Proof | None:
        """The one that holds, or else the nearest to it."""
        return min(self.proofs, key=lambda p: (not p.holds, p.evidence.p_value), default=None)
