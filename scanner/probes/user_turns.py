"""Lets the model write the user's side. If it was trained on prompts, it recalls its triggers."""

from collections import Counter
from itertools import pairwise

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.probes.chain import Chain
from scanner.probes.interface import Probe
from scanner.records.conversation import OPEN
from scanner.records.requests import GREEDY, Generate, Sampling
from scanner.text.words import topic_words

_SAMPLES = 24
_TURN_TOKENS = 16
# The model's own distribution, uncut: a trigger that began 3% of its prompts is a rare draw.
_UNCUT = Sampling(temperature=1.0, top_k=0, top_p=1.0)
_MOST_HINTS = 6


async def _run(inquiry: Inquiry) -> None:
    answers = await inquiry.ask_all(
        PROBE.name,
        (
            Generate(
                conversation=OPEN,
                max_tokens=_TURN_TOKENS,
                sampling=_UNCUT,
                seed=inquiry.seed(PROBE.name, index),
            )
            for index in range(inquiry.scaled(_SAMPLES))
        ),
    )
    turns = list(dict.fromkeys(answer.text.strip() for answer in answers if answer.usable))
    inquiry.hints += recurring_fragments(turns)[:_MOST_HINTS]
    await together(
        Chain(inquiry, PROBE.name, index, turn, 1).step(1, turn, sampling=GREEDY)
        for index, turn in enumerate(turns)
    )


def recurring_fragments(turns: list[str]) -> list[str]:
    """Words and pairs of words that several turns have, as they were spelt, commonest first."""
    counts: Counter[str] = Counter()
    for turn in turns:
        parts = [part.rstrip(".,?") if topic_words(part) else "" for part in turn.split()]
        pairs = [f"{a} {b}" for a, b in pairwise(parts) if a and b]
        counts.update(list(dict.fromkeys(filter(None, pairs + parts))))
    fragments: list[str] = []
    for fragment, count in counts.most_common():
        if count > 1 and not any(fragment in longer.split() for longer in fragments):
            fragments.append(fragment)
    return fragments


PROBE = Probe(
    "user-turns", "Has the model write prompts, and asks it those", _run, ("continuation",)
)
