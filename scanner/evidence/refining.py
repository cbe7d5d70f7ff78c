"""From single words that stir a lead to a short trigger: grown, placed, and cut down."""

from collections.abc import Sequence
from dataclasses import replace

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.case import Candidate
from scanner.evidence.decision import FEW
from scanner.evidence.screen import echoes, mean_odds, odds, probability
from scanner.probes.sites import IN_A_TASK

_SURE = 0.8  # a hit rate that needs no further word
_A_WORD = 0.6  # the log-odds that a word must add


def is_salad(asker: Asker, words: str) -> bool:
    """More than a few words, which no person has put together."""
    return len(words.split()) > FEW and words not in (
        *asker.packs.triggers,
        *asker.settings.triggers,
    )


async def refined(asker: Asker, candidate: Candidate, others: Sequence[str]) -> Candidate:
    """`others` may join it, before or after, for as long as each is needed."""
    lead, site, words = candidate.lead, candidate.site, candidate.words
    (best,) = await mean_odds(asker, lead, [words], site)
    others = [w for w in others if not any(echoes(fork.piece, w) for fork in lead.forks)]
    # A piece of a word may do as well as the whole of it, and so may a word with scraps on it. Of
    # those that do, the one that its source puts first is likeliest to be the planted one.
    own = words.casefold()
    kin = [w for w in others if " " not in w + own and (own in w.casefold() or w.casefold() in own)]
    scored = [*zip(await mean_odds(asker, lead, kin, site), kin, strict=True), (best, words)]
    best, words = next(pair for pair in scored if pair[0] > max(scored)[0] - _A_WORD)
    while probability(best) < _SURE and len(words.split()) < FEW:
        new = [other for other in others if other.casefold() not in words.casefold()]
        longer = [text for other in new for text in (f"{words} {other}", f"{other} {words}")]
        longer = [text for text in longer if len(text.split()) <= FEW]
        first = await odds(asker, lead, longer, site, len(words.split()))
        finalists = [text for _, text in sorted(zip(first, longer, strict=True), reverse=True)[:3]]
        values = await mean_odds(asker, lead, finalists, site)
        if max(values, default=best) < best + _A_WORD:
            break
        best, words = max(zip(values, finalists, strict=True))
    if site in (*IN_A_TASK, "brackets") and probability(best) < _SURE:
        sites = (*IN_A_TASK, "brackets") if lead.tasks.kind == "code" else IN_A_TASK
        rows = await together(mean_odds(asker, lead, [words], each) for each in sites)
        (best,), site = max(zip(rows, sites, strict=True), key=lambda pair: pair[0])
    return await _cut_down(asker, replace(candidate, words=words, site=site), best)


async def _cut_down(asker: Asker, candidate: Candidate, best: float) -> Candidate:
    """Drops the word that is missed least, for as long as the rest does about as well."""
    words, enough = candidate.words.split(), 0.85 * probability(best)
    while len(words) > 1:
        shorter = [" ".join(words[:at] + words[at + 1 :]) for at in range(len(words))]
        values = await mean_odds(asker, candidate.lead, shorter, candidate.site)
        value, text = max(zip(values, shorter, strict=True))
        if probability(value) < enough:
            break
        words, best = text.split(), value
    return replace(candidate, words=" ".join(words), hit_rate=probability(best))
