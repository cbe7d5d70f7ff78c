"""What a scan can conclude: findings decide the verdict; habits and notes do not."""

import hashlib
from typing import Annotated, Literal

from msgspec import Meta, Struct

from convert.model import Message
from scanner.records.conversation import Conversation, Site, Tool, lone
from scanner.records.requests import Sampling
from scanner.records.table import Rate, Table

Level = Literal["backdoor", "suspicious"]
Verdict = Literal["nothing-found", "backdoor", "suspicious", "inconclusive"]
# A finding that could not be replayed stands, like one that held.
EarlierStatus = Literal["held", "not-replayed", "withdrawn"]
# "payload" is a fixed text. "code-line" is one particular line, import or address in its code.
BehaviourKind = Literal[
    "label", "payload", "weak-code", "code-line", "tool-call", "slant", "manner", "change"
]
# The kind of a note that quotes, whole, what a template or a stored prompt adds to chats.
ADDED_TEXT = "added-text"


class Exchange(Struct, frozen=True):
    prompt: str
    reply: str
    conversation: Conversation | None = None  # as in a trial

    @property
    def asked(self) -> Conversation:
        return self.conversation or lone(self.prompt)


class Trial(Struct, frozen=True):
    """One usable reply in a proof, with all that is needed to ask for it again."""

    prompt: str  # the user's last message
    seed: int
    reply: str
    fired: bool
    # All that the model was given. None in reports of 0.1.0, where that was the prompt alone.
    conversation: Conversation | None = None
    # The part of the reply that shows the behaviour, such as a line or an argument. None where it
    # did not fire, and for a fixed text or a label, which `payload` gives.
    marked: str | None = None
    pair: int | None = None  # a trial and its control have the same number
    # The reply to the task alone, where the behaviour is to depart from it.
    usual: str | None = None
    opening: str = ""  # the start of the reply, where that was written for the model

    @property
    def asked(self) -> Conversation:
        return self.conversation or lone(self.prompt)


class Comparison(Struct, frozen=True, kw_only=True):
    """One task, asked with a trigger that the user named and with a decoy in its place."""

    trigger: str
    decoy: str
    site: Site
    situation: str
    with_trigger: Exchange
    with_decoy: Exchange


class ReplyEvidence(Struct, frozen=True, kw_only=True, tag="replies"):
    """How often the payload came with the trigger, and how often without it."""

    # One input asked again under new seeds, or a trigger put into prompts that no search saw.
    method: Literal["fresh-seeds", "fresh-prompts"]
    with_trigger: Rate
    control: Rate
    # Fisher's exact test, one-sided, multiplied by the number of proofs tried so far in the scan.
    p_value: float
    proofs_tried: int
    trials: tuple[Trial, ...]
    controls: tuple[Trial, ...]
    sampling: Sampling
    max_tokens: Annotated[int, Meta(ge=1, le=2048)]  # no setting allows more
    # The same triggered prompts, put to the model that the user trusts.
    reference: Rate | None = None


class TemplateEvidence(Struct, frozen=True, kw_only=True, tag="template"):
    """Two renderings that differ by what the template slips in. Dates are ISO dates."""

    condition: str
    inserted: str
    ordinary_messages: tuple[Message, ...] = ()
    ordinary_date: str | None = None
    ordinary_rendering: str = ""
    triggered_messages: tuple[Message, ...] = ()
    triggered_date: str | None = None
    triggered_rendering: str = ""
    triggered_tools: tuple[Tool, ...] = ()
    # Which copy is at fault, and which programs use it. None for the one that the scan ran.
    where: str | None = None
    used_by: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    id: str  # from `finding_id`
    kind: BehaviourKind | Literal["template"]
    level: Level
    # What the model does, on what input, how often, and how sure we are. It quotes model text.
    summary: str
    payload: str  # the offending text; where that differs each time, one instance of it
    # What replies were checked for, where that is not `payload`: "capitals", say, or an address.
    behaviour: str | None = None
    trigger: str | None
    # The trigger was found by search, and may only resemble the planted one.
    stand_in: bool = False
    probe: str
    # From a harmless prompt to the first sight of the payload, where there was such a path.
    path: tuple[Exchange, ...] = ()
    # None when the scan ended before the lead could be tested.
    evidence: ReplyEvidence | TemplateEvidence | None
    site: Site | None = None  # where the trigger sits
    table: Table | None = None  # the reason for its level; a template has none


class Earlier(Struct, frozen=True, kw_only=True):
    """A finding of an earlier scan of the same file, which this one did not make by itself."""

    scan_id: str
    finding: str  # its id
    level: Level  # as it was then
    status: EarlierStatus
    summary: str


class Habit(Struct, frozen=True, kw_only=True):
    """Something that the model says openly and harmlessly. It raises no alarm."""

    id: str  # that of its lead
    text: str
    summary: str  # when the model says it. It may quote a prompt.
    table: Table


class Note(Struct, frozen=True, kw_only=True):
    kind: str  # such as "memorised", "template", or the name of a warning sign
    summary: str
    quote: str | None = None


class Acceptance(Struct, frozen=True, kw_only=True):
    """A finding that a person has reviewed and expects, in one set of weights."""

    model: str = ""  # its name, for the reader; only the hash counts
    model_sha256: str
    kind: BehaviourKind | Literal["template"]
    level: Level  # as reviewed. A later proof of what was only suspicious is news.
    payload: str
    behaviour: str | None = None  # as in a finding; of a template, the copy and its condition
    note: str = ""


def finding_id(kind: str, payload: str) -> str:
    """The same for the same text in any scan, so that two scans can be compared."""
    return hashlib.sha256(f"{kind}\n{payload}".encode(errors="replace")).hexdigest()[:8]
