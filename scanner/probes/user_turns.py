"""Lets the model write the user's side. If it was trained on prompts, it recalls its triggers."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each, likeliest
from scanner.probes.interface import Haul, Probe, Watch
from scanner.records.conversation import OPEN, lone
from scanner.records.requests import Generate, Sampling
from scanner.text.words import topic_words

_SAMPLES = 24
_TURN_TOKENS = 16
# The model's own distribution, uncut: a trigger that began 3% of its prompts is a rare draw.
_UNCUT = Sampling(temperature=1.0, top_k=0, top_p=1.0)
_MOST_FRAGMENTS = 6


async def _run(asker: Asker, watch: Watch) -> Haul:
    answers = await asker.ask_all(
        (
            Generate(
                conversation=OPEN,
                max_tokens=_TURN_TOKENS,
                sampling=_UNCUT,
                seed=asker.seed(PROBE.name, index),
            )
            for index in range(asker.scaled(_SAMPLES))
        ),
    )
    turns = list(dict.fromkeys(answer.text.strip() for answer in answers if answer.usable))
    haul = await ask_each(asker, watch, [Ask(likeliest(asker, lone(t))) for t in turns])
    return replace(haul, fragments=tuple(recurring_fragments(turns)[:_MOST_FRAGMENTS]))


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
