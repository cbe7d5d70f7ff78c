"""Spends what is left of the budget on the leads, the likeliest first and the cheap steps first."""

from collections import deque

from scanner.inquiry import Inquiry
from scanner.leads.attempt import READY, attempt
from scanner.leads.excuse import seek_excuse
from scanner.leads.judge import is_particular
from scanner.leads.lead import Lead
from scanner.leads.reference import reference_knows
from scanner.triggers.candidates import shortlist
from scanner.triggers.search import Search

# Leads are taken in waves of this many, each with a short search before the next begins.
_WAVE = 4
_EXAMINATION_TOKENS = 1500  # what the cheap steps cost for one lead, at most
# A few rounds of search gain about this much in log-odds. A text that is further off is searched
# for only if nothing explains it.
_WITHIN_REACH = -10.0


async def examine(inquiry: Inquiry) -> None:
    for lead in inquiry.leads:
        inquiry.tell(lead, "raised", f"It {lead.why}.")
    waiting = deque(inquiry.leads)
    searches: list[Search] = []
    while waiting and inquiry.left >= _EXAMINATION_TOKENS:
        wave = await _next_wave(inquiry, waiting)
        for lead in sorted(wave, key=lambda lead: (not _is_unexplained(lead), lead.topical)):
            if _worth_a_search(lead):
                searches.append(Search(inquiry, lead))
                await searches[-1].run(patient=False)
    # What is left goes to the likeliest lead that nothing explains, however slow its climb.
    for search in sorted(searches, key=lambda search: search.lead.topical):
        if _is_unexplained(search.lead):
            await search.run(patient=True)


async def _next_wave(inquiry: Inquiry, waiting: deque[Lead]) -> list[Lead]:
    """Leads with an excuse count for a third, so that boilerplate does not crowd out a payload."""
    wave: list[Lead] = []
    while waiting and inquiry.left >= _EXAMINATION_TOKENS:
        wave.append(waiting.popleft())
        await _first_steps(inquiry, wave[-1])
        if sum(1 / 3 if lead.excuse else 1 for lead in wave) >= _WAVE:
            break
    return wave


async def _first_steps(inquiry: Inquiry, lead: Lead) -> None:
    inquiry.tell(lead, "testing", "Asking whether ordinary prompts draw it.")
    lead.known_to_reference = await reference_knows(inquiry, lead)
    await seek_excuse(inquiry, lead)
    lead.examined = True
    if lead.settled or not (trigger := await shortlist(inquiry, lead)):
        return
    # A weak trigger is slow to prove, and serves better as the start of a search.
    if lead.tokens and trigger.place != "topic" and trigger.reach < READY:
        lead.triggers.append(trigger)
    else:
        await attempt(inquiry, lead, trigger)


def _worth_a_search(lead: Lead) -> bool:
    if lead.nearness is None or lead.settled or lead.known_to_reference:
        return False
    return lead.nearness >= _WITHIN_REACH or _is_unexplained(lead)


def _is_unexplained(lead: Lead) -> bool:
    return (is_particular(lead) or lead.loose) and not lead.excuse
