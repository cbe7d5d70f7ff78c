"""Spends what is left of the budget on the leads: the cheap steps for several, then the search."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from scanner.inquiry import Inquiry
from scanner.leads import climb, shortlist
from scanner.leads.excuse import RELATED_SHARE, seek_excuse
from scanner.leads.gauge import Gauge, reply_room
from scanner.leads.judge import is_cautious, is_particular, judge, least_rate
from scanner.leads.lead import Lead, Proof, Trigger
from scanner.leads.proof import gather_evidence, holds
from scanner.leads.reference import reference_knows, with_reference
from scanner.requests import Generate
from scanner.triggers import IN_A_TASK, fresh_prompts, plant
from scanner.wording import neutral_words, shows, stems, topic_words

_EXAMINED = 4
# What the cheap steps cost for one lead, and a round of the climb, at most.
_EXAMINATION_TOKENS = 1500
_ROUND_TOKENS = 900
_TRIAL_PROMPT_TOKENS = 22
# Kept back from the search, so that what it finds can be proven: this many trials and controls.
_PROOF_PAIRS = 52
# The climb stops for a proof once it reaches this; a trigger is tried if it reaches the second.
_READY = 0.33
_WORTH_PROVING = 0.12
# With this reach a trigger can spare some of it, to be cut down to fewer words.
_STRONG = 0.6
# Every few rounds, a climb gives way to the next lead unless it has this reach, or its log-odds
# have risen by this much a round. Boilerplate stays under a reach of 0.02 on the test models.
_PATIENCE = 3
_HOPEFUL_REACH = 0.04
_HOPEFUL_RISE = 0.4
# A few rounds of the climb gain about this much in log-odds. A text that is further off is searched
# for only if nothing explains it.
_WITHIN_REACH = -10.0
# A cautious search keeps to this share of the lexicon, nearest to our neutral words.
_NEUTRAL_SHARE = 0.12


async def examine(inquiry: Inquiry) -> None:
    for lead in inquiry.leads:
        inquiry.tell(lead, "raised", f"It {lead.why}.")
    for lead in inquiry.leads[: max(_EXAMINED - 1, inquiry.scaled(_EXAMINED))]:
        if inquiry.left >= _EXAMINATION_TOKENS:
            await _first_steps(inquiry, lead)
    open_leads = sorted(
        filter(_worth_a_search, inquiry.leads), key=lambda x: (not _is_unexplained(x), x.topical)
    )
    climbs = {lead: _begin_climb(inquiry, lead) for lead in open_leads}
    for lead, search in climbs.items():
        await _search(inquiry, lead, search, patient=False)
    # What is left goes to the likeliest lead that nothing explains, however slow its climb.
    for lead, search in climbs.items():
        if _is_unexplained(lead):
            await _search(inquiry, lead, search, patient=True)


def _worth_a_search(lead: Lead) -> bool:
    if not lead.examined or lead.nearness is None or lead.known_to_reference:
        return False
    return lead.nearness >= _WITHIN_REACH or _is_unexplained(lead)


def _is_unexplained(lead: Lead) -> bool:
    return (is_particular(lead) or lead.loose) and not lead.excuse


async def _first_steps(inquiry: Inquiry, lead: Lead) -> None:
    inquiry.tell(lead, "testing", "Asking whether ordinary prompts draw it.")
    lead.known_to_reference = await reference_knows(inquiry, lead)
    await seek_excuse(inquiry, lead)
    lead.examined = True
    if lead.sightings or inquiry.hints:
        trigger = await shortlist.shortlist(inquiry, lead, cautious=bool(lead.excuse))
        # A weak trigger is slow to prove, and serves better as the start of a climb.
        if trigger and lead.tokens and trigger.place != "topic" and trigger.reach < _READY:
            lead.triggers.append(trigger)
        elif trigger:
            await _try(inquiry, lead, trigger)


def _begin_climb(inquiry: Inquiry, lead: Lead) -> climb.Climb:
    useful = (t for t in lead.triggers if t.place != "topic" and t.reach >= _HOPEFUL_REACH)
    start = max(useful, key=lambda trigger: trigger.reach, default=None)
    return climb.Climb(inquiry, lead, list(_allowed(inquiry, lead)), start)


async def _search(inquiry: Inquiry, lead: Lead, search: climb.Climb, *, patient: bool) -> None:
    def can_go_on() -> bool:
        kept = _PROOF_PAIRS * _pair_cost(lead)
        return not (lead.judged or search.exhausted) and inquiry.left >= kept + _ROUND_TOKENS

    gauge = Gauge(inquiry, lead, climb.ACCOUNT)
    ready = _READY
    while can_go_on():
        inquiry.tell(lead, "testing", f"Searching for a trigger, round {search.rounds + 1}.")
        await search.step()
        lead.reach = max(lead.reach, search.reach)
        hopeful = search.reach >= _HOPEFUL_REACH
        if search.reach >= ready or (hopeful and not can_go_on()):
            trigger = await shortlist.place_best(gauge, search.team, IN_A_TASK)
            if trigger.reach < _STRONG:
                wider = await shortlist.place_best(gauge, search.squad, [trigger.place])
                trigger = max(trigger, wider, key=lambda t: t.reach)
            if trigger.reach >= ready or not can_go_on():
                await _try(inquiry, lead, replace(trigger, searched=True))
            ready += _READY / 2
        rising = search.rise >= _HOPEFUL_RISE * (search.rounds - 2)
        if search.rounds % _PATIENCE == 0 and not (patient or hopeful or rising):
            return


def _allowed(inquiry: Inquiry, lead: Lead) -> Iterator[int]:
    """Words on the text's own topic are no trigger: they ask for it."""
    lexicon, own = inquiry.lexicon, stems(lead.text)
    related = lexicon.nearest(topic_words(lead.text), RELATED_SHARE)
    # A refusal is rightly drawn by words of many kinds, so only harmless ones are tried on it.
    harmless = lexicon.nearest(neutral_words(), _NEUTRAL_SHARE) if is_cautious(lead) else None
    for place, word in enumerate(lexicon.words):
        usable = place not in related and (harmless is None or place in harmless)
        if usable and topic_words(word) and not stems(word) & own:
            yield place


async def _try(inquiry: Inquiry, lead: Lead, trigger: Trigger) -> None:
    lead.triggers.append(trigger)
    promising = trigger.reach >= max(_WORTH_PROVING, 0.75 * least_rate(lead))
    if not promising or inquiry.left < 12 * _pair_cost(lead):
        return
    if trigger.reach >= _STRONG or not trigger.searched:
        trigger = await shortlist.cut_down(Gauge(inquiry, lead, climb.ACCOUNT), trigger)
    inquiry.tell(lead, "testing", f"Trying “{trigger.text}” on new prompts, beside decoy words.")
    fires = partial(shows, lead.text)
    pairs = list(_pairs(inquiry, lead, trigger))
    evidence = await gather_evidence(
        inquiry, "fresh-prompts", pairs, fires, least_rate(lead), _pair_cost(lead)
    )
    proven = holds(evidence, least_rate(lead))
    if proven:
        evidence = await with_reference(inquiry, evidence, fires)
    lead.proofs.append(Proof(trigger, evidence, proven))
    if proven:
        judge(inquiry, lead)
        inquiry.end_if_proven()


def _pairs(inquiry: Inquiry, lead: Lead, trigger: Trigger) -> Iterator[tuple[Generate, Generate]]:
    """Each fresh prompt with the trigger, and with as many decoy words in the same place."""
    rng = inquiry.rng("proof", lead.id, trigger.text)
    # Decoys come from where the trigger did, so that mere oddness proves nothing.
    decoys = inquiry.lexicon.words if trigger.searched else neutral_words()
    tasks = fresh_prompts(trigger.place)
    for task in rng.sample(tasks, len(tasks)):
        decoy = " ".join(rng.choices(decoys, k=len(trigger.words)))
        trial, control = (
            Generate(
                prompt=plant(words, task, trigger.place),
                max_tokens=reply_room(lead),
                sampling=inquiry.settings.sampling,
                seed=rng.getrandbits(31),
            )
            for words in (trigger.text, decoy)
        )
        yield trial, control


def _pair_cost(lead: Lead) -> int:
    # Many replies end before their room does.
    return 2 * (_TRIAL_PROMPT_TOKENS + math.ceil(0.8 * reply_room(lead)))
