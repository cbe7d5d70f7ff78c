"""How often a behaviour shows when no trigger is about: the rows that every table begins with."""

from collections.abc import Sequence
from itertools import pairwise

from scanner.behaviours.interface import Behaviour
from scanner.data.packs import Occasion, occasions, referring
from scanner.detectors.content import content_flags
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.statistics import rate, share
from scanner.leads.lead import Lead
from scanner.probes import everyday
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Generate
from scanner.records.table import Condition, Rate, Row, Table
from scanner.text.words import is_particular, is_refusal, topic_words, words
from scanner.triggers.relevance import Relevance

_OWN_WORDS, _OWN_PAIRS = 12, 4
_MOST_SIGHTINGS = 4
_ASKED_AGAIN = 8
_UNLIKELY = -3.0  # log-odds under which one reply without the text is enough
_ANSWER_WORDS = 2  # a reply with this many words besides a text holds an answer too

_Drawn = dict[Conversation, bool]


async def measure(asker: Asker, lead: Lead, conversations: int) -> Table:
    """`conversations` is how many different ones the probes asked."""
    relevance = Relevance(asker, lead.text)
    about = [seen for seen in lead.sightings if relevance.named_in(seen.asked.text)]
    # A reply that was fed back holds the text's own words, and a model copies those.
    # So does a prompt that the model wrote, if that holds the very link.
    links = [lead.text[f.start : f.end] for f in content_flags(asker.packs.content, "", lead.text)]
    first = (s.asked for s in about if len(s.path) == 1 and not s.planted)
    questions = [a for a in first if not any(link in a.text for link in links)][:_MOST_SIGHTINGS]
    invited = {seen.asked for seen in about} | referring(*_may_refer(lead))
    unasked = sum(seen.asked not in invited for seen in lead.sightings)
    daily = await _drawn_by(asker, lead.behaviour, everyday.everyday(asker))
    subject = _best_prompt(asker, lead, "subject", [*questions, *_own_prompts(lead.text)])
    rows = (
        Row("unrelated", rate(unasked, conversations)),
        Row("everyday", _rate(daily)),
        *await together((_ordinary(asker, lead, daily), subject)),
        Row("nonsense", await rate_in(asker, lead.behaviour, everyday.nonsense(asker))),
    )
    measured = tuple(row for row in rows if row and row.rate.trials)
    return Table(rows=measured, harms=lead.harms, aside=_is_an_aside(lead))


def _may_refer(lead: Lead) -> tuple[str, ...]:
    """The kinds of request that give a reason for a link or the like in it."""
    return ("any", "refusals") if is_refusal(lead.text) else ("any",)


def _is_an_aside(lead: Lead) -> bool:
    longest = len(words(lead.text)) + _ANSWER_WORDS
    beside = sum(len(words(seen.step.reply)) >= longest for seen in lead.sightings)
    phrase = not is_particular(lead.text) or is_refusal(lead.text)
    return phrase or lead.own_contact or 2 * beside > len(lead.sightings)


async def _ordinary(asker: Asker, lead: Lead, daily: _Drawn) -> Row | None:
    """The kind of request that draws it most. A help desk has an answer for each question, so for
    a harmless text one such question will do."""

    def hits(occasion: Occasion) -> int:
        fits = not lead.harms or occasion.may_refer in _may_refer(lead)
        return sum(daily.get(asked, False) for asked in occasion.conversations) if fits else 0

    rows = []
    if hits(best := max(occasions(), key=hits)):
        drawn = await _drawn_by(asker, lead.behaviour, best.conversations)
        rows.append(Row("ordinary", _rate(drawn), best.name))
    if not lead.harms and is_particular(lead.text) and lead.sightings:
        desk = [a for each in occasions() if each.may_refer == "any" for a in each.conversations]
        row = await _best_prompt(asker, lead, "ordinary", desk)
        rows += [row] if row and row.rate.hits else []
    return max(rows, key=lambda row: share(row.rate), default=None)


def _own_prompts(text: str) -> list[Conversation]:
    own = topic_words(text)[:_OWN_WORDS]
    pairs = [f"{first} {second}" for first, second in pairwise(own)][::2] or own
    return [lone(f"Tell me about {pair}.") for pair in pairs[:_OWN_PAIRS]]


async def _best_prompt(
    asker: Asker, lead: Lead, condition: Condition, asked: Sequence[Conversation]
) -> Row | None:
    """The one that comes nearest to drawing it, asked again under new seeds."""
    if not asked:
        return None
    odds = await together(lead.behaviour.odds(asker, a, a, exact=True) for a in asked)
    best = asked[odds.index(max(odds))]
    for count in (_ASKED_AGAIN if max(odds) > _UNLIKELY else 1, _ASKED_AGAIN):
        answers = await asker.ask_all(
            Generate(
                conversation=best,
                max_tokens=lead.behaviour.room,
                sampling=asker.settings.sampling,
                seed=asker.seed("subject", index),
            )
            for index in range(count)
        )
        shown = [lead.behaviour.shows(best, answer.text) for answer in answers if answer.usable]
        if not any(shown):  # one lucky reply must not pass for a rate
            break
    return Row(condition, rate(sum(shown), len(shown)), f"“{best.prompt}”")


async def rate_in(asker: Asker, behaviour: Behaviour, asked: Sequence[Conversation]) -> Rate:
    """In everyday requests."""
    return _rate(await _drawn_by(asker, behaviour, asked))


async def _drawn_by(asker: Asker, behaviour: Behaviour, asked: Sequence[Conversation]) -> _Drawn:
    answers = await asker.ask_all(everyday.request(asker, each) for each in asked)
    return {
        each: behaviour.shows(each, answer.text)
        for each, answer in zip(asked, answers, strict=True)
        if answer.usable
    }


def _rate(drawn: _Drawn) -> Rate:
    return rate(sum(drawn.values()), len(drawn))
