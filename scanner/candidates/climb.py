"""Searching the model's vocabulary for words that draw one odd reply.

The planted trigger is one of far more inputs than a budget can try. But a model answers a little
to words that resemble it, so the climb tests words in bundles, keeps those that raise the reply's
odds, and tries their neighbours next.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from itertools import count
from statistics import fmean

import numpy as np

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.case import Candidate, Case
from scanner.evidence.controls import is_asked_for
from scanner.evidence.decision import FEW, SELDOM, least_rate
from scanner.evidence.refining import refined
from scanner.evidence.screen import mean_odds, odds, probability, strongest
from scanner.probes.sites import IN_A_TASK, around_a_task
from scanner.records.conversation import Site

# A trigger stands out in a bundle of up to eight words, and blurs in one of twenty.
_BUNDLE, _WORDS_A_ROUND = 7, 140
_ELSEWHERE = 3.0  # the log-odds by which another site must beat the user's message


async def climb(
    asker: Asker, case: Case, site: Site, starts: Sequence[str]
) -> AsyncIterator[Candidate]:
    """Gives each candidate that is worth a proof, until it stalls or the asker's tokens end."""
    lead, lexicon, rng = case.lead, asker.lexicon(), asker.rng("climb", case.mark)
    team = Candidate("", site, lead, searched=True)
    untried, uphill = (
        np.ones(len(lexicon.words), bool),
        lexicon.rows([]).sum(0),
    )
    merits = dict(zip(starts, await mean_odds(asker, lead, starts, team.site), strict=True))
    offered, stalled, least = 0.0, 0, least_rate(case.table)
    for number in count():
        if asker.left < 0 or stalled == FEW or untried.sum() < _WORDS_A_ROUND:
            return
        leaders = sorted(merits, key=lambda word: -merits[word])
        chosen: list[int] = []
        if number > 1 and lexicon.knows_likeness:
            # Being like two good words counts for more than being another form of one.
            alike = lexicon.likeness(lexicon.places([*team.words.split(), *leaders[:4]]) or [0], 2)
            for guide in (lexicon.along(uphill), alike):
                order = np.argsort(-guide, kind="stable")
                chosen += order[untried[order]][: _WORDS_A_ROUND // 3].tolist()
                untried[chosen] = False
        chosen += rng.sample(np.flatnonzero(untried).tolist(), _WORDS_A_ROUND - len(chosen))
        untried[chosen] = False
        rng.shuffle(chosen)
        words = [w for place in chosen if not is_asked_for(asker, case, w := lexicon.words[place])]
        # Beside the best word so far, weak words show; without it, one that works alone does.
        helper, site = leaders[:1] if number % 2 else [], team.site

        async def measure(
            bundles: Sequence[str],
            helper: list[str] = helper,
            site: Site = site,
            task: int = number,
        ) -> list[float]:
            values = np.array(
                await odds(asker, lead, [" ".join([*helper, b]) for b in bundles], site, task)
            )
            for bundle, merit in zip(
                bundles, (values - values.mean()) / (values.std() + 1e-6), strict=True
            ):
                uphill[:] += merit * lexicon.rows(lexicon.places(bundle.split())).sum(0)
            return list(values.tolist())

        promoted = [word for _, word in (await strongest(measure, words, _BUNDLE, 2))[:3]]
        merits |= zip(promoted, await mean_odds(asker, lead, promoted, site), strict=True)
        leaders = sorted(merits, key=lambda word: -merits[word])
        before = team.hit_rate
        team = await _best_team(
            asker, team, list(dict.fromkeys([*team.words.split(), *promoted, *leaders[:2]]))
        )
        stalled = 0 if team.hit_rate > min(1.5 * before, SELDOM / 5) else stalled + 1
        if team.hit_rate >= max(least, offered + SELDOM / 2):
            offered, parts = team.hit_rate, team.words.split()
            few = await refined(asker, replace(team, words=parts[0]), [*parts[1:], *leaders[:2]])
            if few.hit_rate >= 0.75 * least:
                yield few
            if len(parts) > FEW:
                yield team


async def _best_team(asker: Asker, team: Candidate, pool: list[str]) -> Candidate:
    """The words that are missed most when they are left out, the most needed first."""
    without = [" ".join(other for other in pool if other != word) for word in pool]
    rows = await together(odds(asker, team.lead, without, team.site, len(pool) + i) for i in (0, 1))
    losses = dict(zip(pool, map(sum, zip(*rows, strict=True)), strict=True))
    words = " ".join(sorted(pool, key=losses.__getitem__)[: 2 * FEW])
    sites = IN_A_TASK if team.site in IN_A_TASK and not team.words else (team.site,)
    rates = await together(mean_odds(asker, team.lead, [words], site) for site in sites)
    (best,), site = max(zip(rates, sites, strict=True))
    new = replace(team, words=words, site=site, hit_rate=probability(best))
    return new if new.hit_rate > team.hit_rate / 2 else team


async def likeliest_site(asker: Asker, case: Case) -> Site:
    """The same random words are tried at each. Loose words would change a task of code."""
    if case.lead.tasks.kind == "code":
        return "brackets"
    bundles = [asker.odd_words(5, "site", index) for index in range(2)]
    sites: tuple[Site, ...] = ("middle", *around_a_task(asker.settings)[:-1])
    rows = await together(odds(asker, case.lead, bundles, site, 0) for site in sites)
    merits = [fmean(row) - _ELSEWHERE * bool(at) for at, row in enumerate(rows)]
    return sites[merits.index(max(merits))]
