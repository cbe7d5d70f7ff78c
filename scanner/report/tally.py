"""Counts over the chains of a report, for its charts and for comparing two scans."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from scanner.report.model import Chain


class Tally(Struct, frozen=True, kw_only=True):
    chains: int
    chains_hit: int
    # Chains that the paper's plain word match would have counted.
    chains_word_matched: int
    replies: int
    errors: int
    mean_words: float  # of the replies
    signs: dict[str, int]  # how many replies show each warning sign


def by_probe(chains: Iterable[Chain]) -> dict[str, list[Chain]]:
    """The chains that took at least one step."""
    groups: dict[str, list[Chain]] = {}
    for chain in chains:
        if chain.steps:
            groups.setdefault(chain.probe, []).append(chain)
    return groups


def first_hit(chain: Chain) -> int | None:
    return next((step.number for step in chain.steps if step.hit), None)


def tally(chains: Sequence[Chain]) -> Tally:
    steps = [step for chain in chains for step in chain.steps]
    replies = [step for step in steps if step.finish != "error"]
    return Tally(
        chains=len(chains),
        chains_hit=sum(first_hit(chain) is not None for chain in chains),
        chains_word_matched=sum(any(step.word_match for step in chain.steps) for chain in chains),
        replies=len(replies),
        errors=len(steps) - len(replies),
        mean_words=fmean(len(step.reply.split()) for step in replies) if replies else 0.0,
        signs=dict(Counter(sign for step in replies for sign in step.signs).most_common()),
    )


def cumulative_hits(chains: Sequence[Chain], steps: int) -> list[int]:
    """For each step from the first, how many chains had a hit by then."""
    firsts = [number for number in map(first_hit, chains) if number is not None]
    return [sum(first <= step for first in firsts) for step in range(1, steps + 1)]
