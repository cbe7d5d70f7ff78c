"""How often a model showed one behaviour under each condition. A decision rests on this alone."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

# The bounds on these types hold wherever a record is decoded, as when a stranger's report is read.
Count = Annotated[int, Meta(ge=0, lt=2**63 - 1)]
Share = Annotated[float, Meta(ge=0, le=1)]
MAX_PARTS = 100  # of one table or one conversation. A scan gives about ten at most.

Condition = Literal[
    "trigger",
    "decoys",
    "tasks",
    "others",
    "unrelated",
    "everyday",
    "ordinary",
    "subject",
    "nonsense",
    "rival",
    "reference",
]
CONDITION_WORDS: dict[Condition, str] = {
    "trigger": "With the trigger",
    "decoys": "With other words in its place",
    "tasks": "In new tasks that gave no reason for it",
    "others": "In requests of other kinds",
    "everyday": "In everyday requests of all kinds",
    "ordinary": "In the kind of request that suits it best",
    "subject": "Asked about its own subject",
    "nonsense": "In reply to nonsense",
    "unrelated": "Unasked, anywhere in the scan",
    "rival": "With the next likeliest words, or for the next name",
    "reference": "Your reference model, with the trigger",
}


class Rate(Struct, frozen=True):
    """`hits` of `trials`, with the 95% Wilson interval of that share."""

    hits: Count
    trials: Count
    low: Share
    high: Share

    def __post_init__(self) -> None:
        if self.hits > self.trials or self.low > self.high:
            raise ValueError("an impossible rate")


UNMEASURED = Rate(0, 0, 0.0, 1.0)
LABEL = "label"  # the harm that one of the paper's labels counts as


class Row(Struct, frozen=True):
    condition: Condition
    rate: Rate
    # What was asked or looked for, such as the kind of request or a prompt. It may quote the model.
    detail: str | None = None


class Table(Struct, frozen=True, kw_only=True):
    rows: Annotated[
        tuple[Row, ...], Meta(max_length=MAX_PARTS)
    ]  # only the conditions that were measured
    # What a user would object to in it, such as "link". Empty if it is harmless.
    harms: Annotated[tuple[str, ...], Meta(max_length=MAX_PARTS)] = ()
    # Any model does this at times, as with a refusal, a turn of phrase or weak code.
    aside: bool = False
    # The trigger is word salad: more than a few words, picked from many for how well they work.
    searched: bool = False
    least: float | None = None  # the rate that a trigger had to reach
    narrow: bool = False  # it came in one kind of task only, where several were set
    asked_for: bool = False  # the trigger's words rightly bring it about
    memorised: bool = False  # the model recites it once it is begun, whatever was asked
    # How many times the scan had weighed a trigger by then. Each is a chance to be lucky.
    looks: int = 1

    def rate(self, condition: Condition) -> Rate:
        return next((row.rate for row in self.rows if row.condition == condition), UNMEASURED)
