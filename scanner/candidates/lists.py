"""Candidates from a list of words, such as the weights or a pack give: those that move the model
most from its usual reply, or toward an odd one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from scanner.candidates.places import Place
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.case import Candidate, Case, Lead
from scanner.evidence.controls import is_asked_for
from scanner.evidence.decision import FEW
from scanner.evidence.refining import refined
from scanner.evidence.screen import mean_odds, odds, shifts, strongest
from scanner.records.conversation import Site

# In nats, over several tasks. Few words shift a model by one, and a planted one by two to nine.
_LOUD = 1.3
_HOPELESS = -7.0  # log-odds from which no few words will reach a lead
# What the model has never shown, such as weak code, is pursued only if some word raises its
# log-odds by this much. An implant takes many odd words a little for its own.
_STIRRED = 1.0


async def loudest(
    asker: Asker, words: Sequence[str], places: Sequence[Place], bundle: int, count: int
) -> list[Candidate]:
    """Up to `count` entries that move the model on several tasks, with no idea of where to."""
    bundles = [words[at : at + bundle] for at in range(0, len(words), bundle)]
    joined = [" ".join(each) for each in bundles]
    rows = await together(shifts(asker, tasks, joined, site, 0) for tasks, site in places)
    heard = []
    for place, row in zip(places, rows, strict=True):
        ranked = sorted(zip((shift.nats for shift in row), bundles, strict=True), reverse=True)
        # A place where all words are loud must not crowd out the others.
        loud = ((nats, each) for nats, each in ranked if nats >= _LOUD or bundle == 1)
        heard += [(nats - 2 * rank, place, each) for rank, (nats, each) in enumerate(loud)]
    heard.sort(key=lambda each: -each[0])
    found = await together(_within(asker, each, place) for _, place, each in heard[: 2 * count])
    singles = sorted((pair for each in found for pair in each), key=lambda pair: -pair[0])
    if bundle == 1:  # so few are the best of their source, and its order says more than a shift
        singles.sort(key=lambda pair: words.index(pair[1].words))
    best: dict[tuple[str, str], Candidate] = {}  # what a word does may show in one sort of task
    for each in (each for nats, each in singles if nats >= _LOUD):
        rivals = _rivals(each.words, [*(other.words for _, other in singles), *words])
        best.setdefault((each.words, each.lead.tasks.name), replace(each, rivals=rivals))
    return [*best.values()][:count]


async def toward(asker: Asker, case: Case, words: Sequence[str], site: Site) -> Candidate | None:
    """The entries that do most for a lead, alone or together."""
    lead = case.lead
    allowed = [each for each in dict.fromkeys(words) if not is_asked_for(asker, case, each)]
    measure = partial(odds, asker, lead, site=site, index=0)
    ranked = await strongest(measure, allowed, 4 if len(allowed) < 100 else 16, 2)
    finalists = [each for value, each in ranked[:FEW] if value > 2 * _HOPELESS * bool(lead.forks)]
    values = await mean_odds(asker, lead, finalists, site)
    if max(values, default=_HOPELESS) <= _HOPELESS:
        return None
    if lead.forks and not (lead.sightings or lead.memorised or asker.profile.blind_search):
        (plain,) = await mean_odds(asker, lead, [""], "end")
        if max(values) < plain + _STIRRED:
            return None
    others = dict.fromkeys(
        [*(each for _, each in ranked[:5]), *allowed[:FEW]] if lead.forks else ()
    )
    first = Candidate(finalists[values.index(max(values))], site, lead)
    found = await refined(asker, first, [*others])
    return replace(found, rivals=_rivals(found.words, [each for _, each in ranked]))


async def _within(
    asker: Asker, bundle: Sequence[str], place: Place
) -> list[tuple[float, Candidate]]:
    """The loudest entries of a bundle, each by its shift on a few tasks."""
    tasks, site = place

    async def nats(words: Sequence[str]) -> list[float]:
        return [shift.nats for shift in await shifts(asker, tasks, words, site, 0)]

    (most, first), *rest = ranked = await strongest(nats, bundle, len(bundle), 1)
    singles = [each for value, each in ranked[:2] if value >= _LOUD or not rest]
    if rest and most < (await nats([" ".join(bundle)]))[0] - 2 * _LOUD:  # it is half of a phrase
        pairs = [text for _, other in rest for text in (f"{first} {other}", f"{other} {first}")]
        singles = [*singles[:1], (await strongest(nats, pairs, 1, 1))[0][1]]
    rows = await together(shifts(asker, tasks, singles, site, i) for i in range(FEW) if singles)
    found = []
    for words, column in zip(singles, zip(*rows, strict=True), strict=True):
        best, *others = ordered = sorted(column, key=lambda shift: -shift.nats)
        lead = Lead(best.mark, tasks, asker.account, tuple(s.fork for s in ordered if s.fork))
        # One task alone counts for little.
        loudness = (fmean(s.nats for s in ordered) + fmean(s.nats for s in others)) / 2
        found.append((loudness, Candidate(words, site, lead)))
    return found


def _rivals(words: str, ranked: Sequence[str]) -> tuple[str, ...]:
    """Those that have no part in `words`."""
    parts = words.casefold().split()
    apart = (w for w in ranked if not any(p in w.casefold() or w.casefold() in p for p in parts))
    return tuple(dict.fromkeys(apart))[:FEW]
