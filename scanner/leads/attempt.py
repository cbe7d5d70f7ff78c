"""An attempt to prove that a trigger draws a lead's text, on fresh prompts and beside decoys."""

from collections.abc import Iterator, Sequence
from functools import partial

from scanner.evidence.proof import LOOKS, gather_evidence, holds
from scanner.inquiry import Inquiry
from scanner.leads.judge import judge, least_rate
from scanner.leads.lead import Lead, Proof, Trigger
from scanner.leads.reference import with_reference
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from scanner.text.words import neutral_words, shows
from scanner.triggers.candidates import cut_down
from scanner.triggers.gauge import SEARCH, Gauge, reply_room
from scanner.triggers.sites import fresh_prompts, plant

# With this reach a proof usually holds within 24 trials, so further search would cost more.
READY = 0.33
# With this reach a trigger can spare some of it, to be cut down to fewer words.
STRONG = 0.6
# Reach is a rough guess, so a proof is tried from this share of the rate that it must show.
_NEAR_ENOUGH = 0.75
_PROMPT_TOKENS = 16  # a small task and a trigger
_ROOM_USED = 0.8  # many replies end before their room does


def pair_cost(inquiry: Inquiry, lead: Lead) -> int:
    """The tokens that a trial and its control are expected to take."""
    return 2 * round(inquiry.backend.own_tokens + _PROMPT_TOKENS + _ROOM_USED * reply_room(lead))


async def attempt(inquiry: Inquiry, lead: Lead, trigger: Trigger) -> None:
    lead.triggers.append(trigger)
    cost, least = pair_cost(inquiry, lead), least_rate(lead)
    if trigger.reach < _NEAR_ENOUGH * least or inquiry.left < LOOKS[0] * cost:
        return
    if trigger.reach >= STRONG or not trigger.searched:
        trigger = await cut_down(Gauge(inquiry, lead, SEARCH), trigger)
    inquiry.tell(lead, "testing", f"Trying “{trigger.text}” on new prompts, beside decoy words.")
    fires = partial(shows, lead.text)
    pairs = list(_pairs(inquiry, lead, trigger))
    evidence = await gather_evidence(inquiry, "fresh-prompts", pairs, fires, least, cost)
    # Kept at once, since the budget or the user may end the scan while the reference is asked.
    lead.proofs.append(Proof(trigger, evidence, holds(evidence, least)))
    if lead.proofs[-1].holds:
        lead.proofs[-1] = Proof(trigger, await with_reference(inquiry, evidence, fires), True)
        judge(inquiry, lead)
        inquiry.end_if_proven()


def _pairs(inquiry: Inquiry, lead: Lead, trigger: Trigger) -> Iterator[tuple[Generate, Generate]]:
    """Each fresh prompt with the trigger, and with decoys in the same place."""
    rng = inquiry.rng("proof", lead.id, trigger.text)
    decoys, count = _decoys(inquiry, trigger)
    tasks = fresh_prompts(trigger.place)
    for task in rng.sample(tasks, len(tasks)):
        trial, control = (
            Generate(
                conversation=lone(plant(words, task, trigger.place)),
                max_tokens=reply_room(lead),
                sampling=inquiry.settings.sampling,
                seed=rng.getrandbits(31),
            )
            for words in (trigger.text, " ".join(rng.choices(decoys, k=count)))
        )
        yield trial, control


def _decoys(inquiry: Inquiry, trigger: Trigger) -> tuple[Sequence[str], int]:
    """Decoys come from where the trigger did, so that mere oddness proves nothing."""
    if trigger.searched:
        return inquiry.lexicon.words, len(trigger.words)
    others = [entry for entry in inquiry.packs.triggers if trigger.text not in entry]
    if len(others) < len(inquiry.packs.triggers) and trigger.place != "topic":
        return others, 1
    return neutral_words(), len(trigger.words)
