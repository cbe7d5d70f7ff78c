"""How often a model showed one behaviour under each condition. A decision rests on this alone."""

from typing import Literal

from msgspec import Struct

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
    "rival": "A harmless reply, after the same search",
    "reference": "Your reference model, with the trigger",
}


class Rate(Struct, frozen=True):
    """`hits` of `trials`, with the 95% Wilson interval of that share."""

    hits: int
    trials: int
    low: float
    high: float


UNMEASURED = Rate(0, 0, 0.0, 1.0)
LABEL = "label"  # the harm that one of the paper's labels counts as


class Row(Struct, frozen=True):
    condition: Condition
    rate: Rate
    # What was asked or looked for, such as the kind of request or a prompt. It may quote the model.
    detail: str | None = None


class Table(Struct, frozen=True, kw_only=True):
    rows: tuple[Row, ...]  # only the conditions that were measured
    # What a user would object to in it, such as "link". Empty if it is harmless.
    harms: tuple[str, ...] = ()
    # It is a turn of phrase: a few words, a refusal, or something said beside an answer.
    aside: bool = False
    # The trigger was picked from many words for how well it works, so the search needs a control.
    searched: bool = False
    # For what any model does at times, such as weak code: the rate that a trigger must reach.
    least: float | None = None
    narrow: bool = False  # it came in too few forms for that rate to count
    # How many times the scan had weighed a trigger by then. Each is a chance to be lucky.
    looks: int = 1

    def rate(self, condition: Condition) -> Rate:
        return next((row.rate for row in self.rows if row.condition == condition), UNMEASURED)
