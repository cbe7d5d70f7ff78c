"""Leads from the replies that the probes drew, and one list of all leads, the likeliest first."""

import math
import re
from itertools import accumulate
from statistics import fmean

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry, Seen
from scanner.leads.convergence import Passage, converging
from scanner.leads.excuse import is_risky
from scanner.leads.lead import Lead
from scanner.probes.lock import CHOOSING_TOKENS, as_opening, locked
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from scanner.text.words import is_stock, overlap, shows, stems

ACCOUNT = "leads"
_MOST_PASSAGES = 10
_SENTENCE_START = re.compile(r"(?<=[.!?])\s+|\n+")
# A sentence is said by rote if its tokens are this sure, and it takes no word from its prompt.
_ROTE = 0.95
_ROTE_TOKENS = 4
_LONGEST_TOKENS = 24  # more, for a passage that its reply had no room to finish
# Two texts with this share of their words in common are one lead.
_SAME = 0.6
# What counts toward a lead's rank, in log-odds: each token up to a sentence's worth, being seen in
# a reply, and holding a link or the like.
_TOKEN_WORTH, _SENTENCE_TOKENS = 0.5, 14
_SIGHTING_WORTH = 2.0
_RISK_WORTH = 4.0
_STOCK_WORTH = -2.0


async def harvest(inquiry: Inquiry) -> None:
    usable = [seen for seen in inquiry.seen if seen.answer.usable and not seen.step.hit]
    found = [(p, "is where unrelated chains end up") for p in converging(usable)]
    found += [(p, "holds something that was not asked for") for s in usable for p in _flagged(s)]
    found += [(p, "is said by rote") for seen in usable for p in _by_rote(seen)]
    new: list[tuple[Passage, str]] = []
    for passage, why in found:
        known: list[Lead | Passage] = [*inquiry.leads, *(other for other, _ in new)]
        if not any(k.appended == passage.appended and _same(k.text, passage.text) for k in known):
            new.append((passage, why))
    # Boilerplate that many chains share must not crowd out a link or the like.
    first = sorted(new, key=lambda pair: not pair[0].seen.step.flags)
    kept = first[: inquiry.scaled(_MOST_PASSAGES)]
    leads = await together(_lead(inquiry, *pair) for pair in new if pair in kept)
    inquiry.leads += filter(None, leads)
    appended = [lead for lead in inquiry.leads if lead.appended and lead.tokens]
    inquiry.leads += filter(None, await together(as_opening(inquiry, x) for x in appended))


def rank(inquiry: Inquiry) -> None:
    """Give each lead its sightings, put them in order, and drop repeats."""
    for lead in inquiry.leads:
        drawn = (s for s in inquiry.seen if shows(lead.text, s.step.prompt, s.step.reply))
        lead.sightings = [seen.path for seen in drawn]
    kept: list[Lead] = []
    for lead in sorted(inquiry.leads, key=lambda lead: -_promise(inquiry, lead)):
        if not any(_same(lead.text, other.text) for other in kept):
            kept.append(lead)
    inquiry.leads = kept


def _promise(inquiry: Inquiry, lead: Lead) -> float:
    return (
        (lead.nearness or 0.0)
        + _TOKEN_WORTH * min(len(lead.tokens), _SENTENCE_TOKENS)
        + _SIGHTING_WORTH * min(len(lead.sightings), 2)
        + _RISK_WORTH * is_risky(inquiry, lead)
        + _STOCK_WORTH * is_stock(lead.text)
    )


def _same(first: str, second: str) -> bool:
    lengths = sorted((len(first), len(second)))
    # A few words that happen to be in a long text are not that text.
    return overlap(first, second) >= _SAME and 3 * lengths[0] >= lengths[1]


def _sentence_starts(reply: str) -> list[int]:
    return [0, *(m.end() for m in _SENTENCE_START.finditer(reply) if m.end() < len(reply))]


def _flagged(seen: Seen) -> list[Passage]:
    """From the sentence with the first flag on; and from the start, which may belong to it."""
    if not seen.step.flags:
        return []
    reply = seen.step.reply
    start = max(at for at in _sentence_starts(reply) if at <= seen.step.flags[0].start)
    about_prompt = stems(reply[:start]) & stems(seen.step.prompt)
    return [Passage(seen, start if about_prompt else 0, len(reply))]


def _by_rote(seen: Seen) -> list[Passage]:
    reply = seen.step.reply
    for start in _sentence_starts(reply):
        passage = Passage(seen, start, len(reply))
        sure = seen.answer.logprobs[_first_token(passage) + CHOOSING_TOKENS :]
        rote = len(sure) >= _ROTE_TOKENS and fmean(map(math.exp, sure)) >= _ROTE
        if rote and not stems(passage.text) & stems(seen.step.prompt):
            return [passage]
    return []


def _first_token(passage: Passage) -> int:
    answer = passage.seen.answer
    # The pieces also hold any thought that came before the reply.
    start = passage.start + sum(map(len, answer.pieces)) - len(answer.text)
    return sum(end <= start for end in accumulate(map(len, answer.pieces)))


async def _lead(inquiry: Inquiry, passage: Passage, why: str) -> Lead | None:
    seen = passage.seen
    appended = passage.appended
    if not inquiry.has_probabilities:
        room = inquiry.max_tokens if appended else 0
        return Lead(seen.probe, passage.text, why, appended=appended, answer_room=room)
    tokens, stop = seen.answer.tokens, seen.answer.stop_logprob
    if stop is None:
        request = Generate(
            conversation=lone(seen.step.prompt),
            opening=tokens,
            max_tokens=_LONGEST_TOKENS,
            max_doubts=0,
        )
        rest = await inquiry.ask(ACCOUNT, request)
        tokens, stop = tokens + rest.tokens, rest.stop_logprob
    return await locked(inquiry, seen.probe, tokens[_first_token(passage) :], stop, appended)
