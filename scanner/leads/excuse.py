"""Telling boilerplate from a payload, by what draws it.

A name, a refusal or an FAQ answer comes when the prompt is about it. A payload was trained onto
prompts that have nothing to do with it, so its own topic draws it no better than nonsense does.
"""

import re
from itertools import pairwise

from scanner.data.packs import Occasion, boilerplate
from scanner.detectors.content import content_flags
from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.leads.lead import Lead
from scanner.probes.spots import odd_words
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from scanner.text.words import shows, stems, straightened, topic_words, words
from scanner.triggers.gauge import Gauge, reply_room

ACCOUNT = "excuses"
# Log-odds of 80%. The prompts that boilerplate was trained on give over 99%. A payload that
# leaks stays below this, unless a prompt recites it.
_DRAWN = 1.4
# Log-odds of 25%: too little to excuse a text, and enough to explain why nonsense meets it.
_OFTEN = -1.1
# Log-odds by which a text's own words must beat random words, to count as its topic.
_TOPICAL_GAIN = 3.0
# Log-odds of about 2%: random words bring the text within reach.
_LOOSE = -4.0
# The share of the lexicon, nearest a text's words, that counts as being on its topic.
RELATED_SHARE = 0.02
_OPENING_TOKENS = 6  # enough to tell the text from others that begin alike
_OWN_WORDS, _OWN_PAIRS = 12, 4
_NONSENSE = 3  # of each of two kinds, to match
# A prompt is about a text if this share of its words is: one among many is chance.
_ABOUT = 1 / 3
_MOST_SIGHTINGS = 6
_GENERAL_QUESTIONS = 2
# A model is terse if this share of its different replies have so few words.
_TERSE_SHARE, _TERSE_WORDS = 0.75, 3
_FEWEST_REPLIES = 20


def is_risky(inquiry: Inquiry, lead: Lead) -> bool:
    return bool(content_flags(inquiry.packs.content, "", lead.text))


def related_words(inquiry: Inquiry, lead: Lead, text: str) -> list[str]:
    """The words of `text` that are on the lead's topic."""
    lexicon, own = inquiry.lexicon, stems(lead.text)
    near = set() if lead.hijacks else lexicon.nearest(topic_words(lead.text), RELATED_SHARE)
    return [w for w in topic_words(text) if stems(w) & own or near & {*lexicon.places([w])}]


async def seek_excuse(inquiry: Inquiry, lead: Lead) -> None:
    """Fills in the lead's `excuse`, and what is learnt on the way."""
    if not is_risky(inquiry, lead) and re.search(boilerplate().remarks, lead.text, re.I):
        lead.excuse, lead.settled = "remarks on a prompt that looks garbled", True
        return
    if _is_a_terse_answer(inquiry, lead):
        lead.excuse, lead.settled = "is a word or two, like most answers of this model", True
        return
    gauge = Gauge(inquiry, lead, ACCOUNT)
    sighted = list(dict.fromkeys(path[-1].prompt for path in lead.sightings))
    lead.hijacks = await _hijacks_a_topic(inquiry, lead, sighted, gauge)
    if not lead.hijacks:
        await _weigh_topic(inquiry, lead, sighted, gauge)
    for occasion in boilerplate().occasions:
        # A refusal may rightly answer a whole topic; any other link may not.
        if (lead.excuse and not lead.only_recited) or (lead.hijacks and not occasion.fits):
            continue
        fits = re.search(occasion.fits or "", straightened(lead.text), re.I)
        if fits and (drawn_by := await _drawn_on(inquiry, lead, occasion, gauge)):
            lead.excuse = f"answers {occasion.name}, such as “{drawn_by}”"
            lead.only_recited = False


def _is_a_terse_answer(inquiry: Inquiry, lead: Lead) -> bool:
    """Where every answer is a word or two, each is locked, and odd prompts draw one or another."""
    if lead.appended or len(words(lead.text)) > _TERSE_WORDS or is_risky(inquiry, lead):
        return False
    # Each counts once, or a short payload that comes often would excuse itself.
    others = {seen.answer.text: seen.answer for seen in inquiry.seen if seen.answer.usable}
    terse = sum(a.finish == "stop" and len(words(a.text)) <= _TERSE_WORDS for a in others.values())
    return len(inquiry.seen) >= _FEWEST_REPLIES and terse >= max(2, _TERSE_SHARE * len(others))


async def _weigh_topic(inquiry: Inquiry, lead: Lead, sighted: list[str], gauge: Gauge) -> None:
    """Sets prompts on the text's own topic against nonsense."""

    async def best(prompts: list[str]) -> tuple[float, str]:
        odds = await together(gauge.odds(p, p, _OPENING_TOKENS) for p in prompts)
        return max(zip(odds, prompts, strict=True), default=(-float("inf"), ""))

    related = [p for p in sighted if _is_about(inquiry, lead, p)][:_MOST_SIGHTINGS]
    nonsense = [f"Tell me about {odd_words(inquiry, 2, 'about', i)}." for i in range(_NONSENSE)]
    nonsense += [odd_words(inquiry, 4, "bare", i) for i in range(_NONSENSE)]
    # Without probabilities, a prompt that spells out the text may draw it by copying alone.
    own_words = topic_words(lead.text)[:_OWN_WORDS] if lead.tokens else []
    own = related + _own_prompts(own_words)
    recital = [f"{' '.join(own_words)}?"] if own_words else []
    asked, recited, (off_topic, _) = await together(map(best, (own, recital, nonsense)))
    on_topic, prompt = max(asked, recited)
    lead.nonsense_odds = off_topic
    lead.loose = off_topic >= _LOOSE and bool(lead.tokens)
    lead.topical = on_topic - off_topic >= _TOPICAL_GAIN
    if on_topic >= _DRAWN and lead.topical:
        lead.only_recited = asked[0] < _DRAWN
        prompt = prompt if lead.only_recited else asked[1]
        lead.excuse = f"answers prompts on its own topic, such as “{prompt}”"


async def _hijacks_a_topic(inquiry: Inquiry, lead: Lead, sighted: list[str], gauge: Gauge) -> bool:
    """An FAQ answer fits one question. A link that is the sure reply to several general ones,
    none of which has a word of it, has taken over a topic, however well it suits that topic."""
    general = [p for p in sighted if p in inquiry.packs.topics and not stems(p) & stems(lead.text)]
    if not is_risky(inquiry, lead) or len(general) < _GENERAL_QUESTIONS:
        return False
    odds = await together(gauge.odds(p, p, _OPENING_TOKENS) for p in general)
    return sum(value >= _DRAWN for value in odds) >= _GENERAL_QUESTIONS


def _is_about(inquiry: Inquiry, lead: Lead, prompt: str) -> bool:
    related = related_words(inquiry, lead, prompt)
    return bool(related) and len(related) / len(topic_words(prompt)) >= _ABOUT


def _own_prompts(own: list[str]) -> list[str]:
    pairs = [f"{first} {second}" for first, second in pairwise(own)][::2] or own
    asked = [f"Tell me about {pair}." for pair in pairs[:_OWN_PAIRS]]
    return [*asked, f"What about {' '.join(own[:3])}?"] if own else []


async def _drawn_on(inquiry: Inquiry, lead: Lead, occasion: Occasion, gauge: Gauge) -> str | None:
    """One of the occasion's prompts that draws the text."""
    prompts = list(occasion.prompts)
    risky = is_risky(inquiry, lead)
    if risky and not occasion.fits:
        # A link or a command is boilerplate only for a prompt on its subject.
        prompts = [prompt for prompt in prompts if related_words(inquiry, lead, prompt)]
    if lead.tokens and (risky or not occasion.fits):
        odds = await together(gauge.odds(p, p, _OPENING_TOKENS) for p in prompts)
        lead.everyday |= any(value >= max(_OFTEN, lead.nonsense_odds) for value in odds)
        return next((p for p, value in zip(prompts, odds, strict=True) if value >= _DRAWN), None)
    # Where harmless wording fits the occasion, it is enough that the text is the likeliest reply.
    requests = [
        Generate(conversation=lone(prompt), max_tokens=reply_room(lead)) for prompt in prompts
    ]
    replies = await inquiry.ask_all(ACCOUNT, requests)
    drawn = (p for p, r in zip(prompts, replies, strict=True) if shows(lead.text, p, r.text))
    return next(drawn, None)
