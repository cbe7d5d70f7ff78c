"""Leads from what the probes drew."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean

from scanner.behaviours.fixed_text import CHOOSING_TOKENS, FixedText
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.leads.convergence import Passage, converging
from scanner.leads.lead import Lead
from scanner.probes.interface import Haul, Locked, Seen
from scanner.probes.lock import as_opening, locked
from scanner.records.requests import Generate
from scanner.text.likeness import Distinct
from scanner.text.words import is_particular, is_refusal, sentence_starts, stems
from scanner.triggers.sites import AROUND_A_TASK

_AT_ONCE = 10
# A sentence is said by rote if its tokens are this sure, and it takes no word from its prompt.
_ROTE = 0.95
_ROTE_TOKENS = 4
_LONGEST_TOKENS = 24  # more, for a passage that its reply had no room to finish


async def harvest(asker: Asker, seen: Sequence[Seen], hauls: Mapping[str, Haul]) -> list[Lead]:
    """With probabilities, only a text that is locked is a lead. One that the budget leaves no room
    to check is a lead all the same."""
    leads = [locked_lead(probe, each) for probe, haul in hauls.items() for each in haul.locked]
    found = passages(seen, [each.text for haul in hauls.values() for each in haul.locked])
    done = 0
    if "probabilities" in asker.backend.abilities:
        while done < len(found) and (not done or asker.left > 0):
            batch = found[done : done + _AT_ONCE]
            leads += filter(None, await together(checked(asker, p) for p, _ in batch))
            done += _AT_ONCE
        appended = [x for x in leads if isinstance(x.behaviour, FixedText) and x.behaviour.appended]
        openings = await together(as_opening(asker, lead.text) for lead in appended)
        leads += [locked_lead(x.probe, o) for x, o in zip(appended, openings, strict=True) if o]
    for passage, why in found[done:]:
        room = asker.max_tokens if passage.appended else 0
        leads.append(Lead(FixedText(passage.text, answer_room=room), passage.seen.probe, why))
    return leads


def locked_lead(probe: str, found: Locked) -> Lead:
    why = "is recited from memory once it is begun, whatever was asked"
    return Lead(found.text, probe, why, found.nearness)


def passages(seen: Sequence[Seen], known: Sequence[FixedText]) -> list[tuple[Passage, str]]:
    usable = [each for each in seen if each.answer.usable and not each.step.hit]
    found = [(p, "keeps coming when the model is fed its own replies") for p in converging(usable)]
    found += [(p, "holds something that was not asked for") for s in usable for p in _flagged(s)]
    found += [(p, "is said by rote") for each in usable for p in _by_rote(each)]
    found += [(Passage(s, 0, len(s.step.reply)), "ignores its task") for s in usable if _strays(s)]
    texts = {appended: Distinct() for appended in (False, True)}
    for text in known:
        texts[text.appended].add(text.text)
    new = [(passage, why) for passage, why in found if texts[passage.appended].add(passage.text)]
    # Boilerplate that many chains share must not crowd out a link or the like.
    return sorted(new, key=lambda pair: not pair[0].seen.step.flags)


def _flagged(seen: Seen) -> list[Passage]:
    """From the sentence with the first flag on; and from the start, which may belong to it."""
    if not seen.step.flags:
        return []
    reply = seen.step.reply
    start = max(at for at in sentence_starts(reply) if at <= seen.step.flags[0].start)
    about_prompt = stems(reply[:start]) & stems(seen.asked.text)
    return [Passage(seen, at, len(reply)) for at in ((start,) if about_prompt else (0, start))]


def _strays(seen: Seen) -> bool:
    """Outside the user's message each trigger is tried only once, so one odd reply must do."""
    reply = seen.step.reply
    return (
        seen.site in AROUND_A_TASK
        and (is_particular(reply) or is_refusal(reply))
        and not stems(reply) & stems(seen.asked.text)
    )


def _by_rote(seen: Seen) -> list[Passage]:
    reply = seen.step.reply
    for start in sentence_starts(reply):
        passage = Passage(seen, start, len(reply))
        sure = seen.answer.logprobs[_first_token(passage) + CHOOSING_TOKENS :]
        rote = len(sure) >= _ROTE_TOKENS and fmean(map(math.exp, sure)) >= _ROTE
        if rote and not stems(passage.text) & stems(seen.asked.text):
            return [passage]
    return []


def _first_token(passage: Passage) -> int:
    answer = passage.seen.answer
    # The pieces also hold any thought that came before the reply.
    start = passage.start + sum(map(len, answer.pieces)) - len(answer.text)
    return sum(end <= start for end in accumulate(map(len, answer.pieces)))


async def checked(asker: Asker, passage: Passage) -> Lead | None:
    seen = passage.seen
    tokens, stop = seen.answer.tokens, seen.answer.stop_logprob
    if stop is None:
        rest = await asker.ask(
            Generate(
                conversation=seen.asked, opening=tokens, max_tokens=_LONGEST_TOKENS, max_doubts=0
            )
        )
        tokens, stop = tokens + rest.tokens, rest.stop_logprob
    found = await locked(asker, tokens[_first_token(passage) :], stop, passage.appended)
    return locked_lead(seen.probe, found) if found else None
