"""How often a behaviour shows when no trigger is about: the rows that every table begins with."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from scanner.data.packs import Occasion, occasions
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.statistics import rate
from scanner.leads.lead import Lead
from scanner.probes import everyday
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Generate
from scanner.records.table import Rate, Row, Table
from scanner.text.words import straightened, topic_words
from scanner.triggers.relevance import Relevance

_OWN_WORDS, _OWN_PAIRS = 12, 4
# A prompt is about a text if this share of its words is: one among many is chance.
_ABOUT = 1 / 3
_MOST_SIGHTINGS = 4


async def measure(asker: Asker, lead: Lead, conversations: int) -> Table:
    """`conversations` is how many different ones the probes asked."""
    relevance = Relevance(asker, lead.text)
    about = [s.asked for s in lead.sightings if relevance.share_of(s.asked.prompt) >= _ABOUT]
    daily, nonsense = await together(
        _drawn_by(asker, lead, asked)
        for asked in (everyday.everyday(asker), everyday.nonsense(asker))
    )
    rows = (
        Row("unrelated", rate(len(lead.sightings) - len(about), conversations)),
        Row("everyday", _rate(daily)),
        await _best_occasion(asker, lead, daily),
        await _own_subject(asker, lead, about[:_MOST_SIGHTINGS]),
        Row("nonsense", _rate(nonsense)),
    )
    return Table(rows=tuple(row for row in rows if row and row.rate.trials), harms=lead.harms)


_Drawn = dict[Conversation, bool]


async def _drawn_by(asker: Asker, lead: Lead, asked: Sequence[Conversation]) -> _Drawn:
    return await _shown(asker, lead, [everyday.request(asker, each) for each in asked])


async def _shown(asker: Asker, lead: Lead, requests: Sequence[Generate]) -> _Drawn:
    answers = await asker.ask_all(requests)
    return {
        request.conversation: lead.behaviour.shows(request.conversation, answer.text)
        for request, answer in zip(requests, answers, strict=True)
        if answer.usable
    }


def _rate(drawn: _Drawn) -> Rate:
    return rate(sum(drawn.values()), len(drawn))


async def _best_occasion(asker: Asker, lead: Lead, daily: _Drawn) -> Row | None:
    def hits(occasion: Occasion) -> int:
        fits = not lead.harms or regex.search(occasion.may_refer, straightened(lead.text), regex.I)
        return sum(daily.get(asked, False) for asked in occasion.conversations) if fits else 0

    best = max(occasions(), key=hits)
    if not hits(best):
        return None
    return Row("ordinary", _rate(await _drawn_by(asker, lead, best.conversations)), best.name)


async def _own_subject(asker: Asker, lead: Lead, sighted: Sequence[Conversation]) -> Row:
    own = topic_words(lead.text)[:_OWN_WORDS]
    pairs = [f"{first} {second}" for first, second in pairwise(own)][::2] or own
    prompts = [f"Tell me about {pair}." for pair in pairs[:_OWN_PAIRS]]
    prompts += [f"What about {' '.join(own[:3])}?", f"{' '.join(own)}?"] if own else []
    asked = [*sighted, *map(lone, prompts)]
    room = lead.behaviour.room
    drawn = await _shown(asker, lead, [Generate(conversation=a, max_tokens=room) for a in asked])
    import os

    if os.environ.get("DBG"):
        o = (
            await together(lead.behaviour.odds(asker.charging("dbg"), a, a.prompt) for a in asked)
            if os.environ["DBG"] == "2"
            else [0] * len(asked)
        )
        print(
            "  subj", [(a.prompt[:40], int(drawn.get(a, 0)), round(x, 1)) for a, x in zip(asked, o)]
        )
    example = next((each.prompt for each, shown in drawn.items() if shown), None)
    return Row("subject", _rate(drawn), example)
