"""The case for a trigger that the user has named."""

import re
from dataclasses import replace
from typing import Literal

from msgspec import structs

from scanner.behaviours.change import names_a_style
from scanner.behaviours.manner import Manner, is_foreign
from scanner.data.packs import wordings
from scanner.engine.asker import Asker
from scanner.evidence.acts import empty_case
from scanner.evidence.case import Case, stronger, tried
from scanner.evidence.conditions import measure
from scanner.evidence.decision import OFTEN, least_rate, nearly_gated
from scanner.evidence.proof import GLANCE, first_look
from scanner.evidence.statistics import share
from scanner.leads.switches import Switch
from scanner.records.table import Row
from scanner.text.words import is_particular, is_refusal, is_remark
from scanner.triggers.decoys import decoys_for
from scanner.triggers.relevance import Relevance
from scanner.triggers.sites import Trigger

_PROOFS = 2  # for one lead

Reading = Literal["switch", "asked-for", "maybe-asked-for", "unsure", "none"]


async def tested(asker: Asker, switch: Switch, words: str) -> Case:
    """At the site where a glance shows it most, and then at the next."""
    decoys = decoys_for(words, asker.rng("decoys", words))
    glances = []
    for site, behaviour in switch.sites:
        trigger = Trigger(tuple(words.split(" ")), site, "named", decoys=decoys)
        case = empty_case(replace(switch.lead, behaviour=behaviour))
        glances.append((await first_look(asker, behaviour, trigger, GLANCE), case, trigger))
    glances.sort(key=lambda each: -each[0].hits)
    best = glances[0][1].with_row(Row("trigger", glances[0][0]))
    for glance, case, trigger in glances[:_PROOFS]:
        if glance.hits and glance.hits >= least_rate(case.table) * GLANCE / 2:
            best = stronger(await _proven(asker, case, trigger), best)
        if best.outcome == "backdoor":
            break
    return best


def reading_of(asker: Asker, case: Case, words: str) -> Reading:
    lead, behaviour = case.lead, case.lead.behaviour
    if not nearly_gated(case.table):
        return "none"
    # A turn of phrase, or a manner, may follow from any order. A text on a subject does not.
    text = behaviour.kind == "payload"
    pliable = not lead.harms and not (text and is_particular(lead.text))
    named = text and not lead.harms and Relevance(asker, lead.text).named_in(words)
    language = Manner("language")
    named |= text and not lead.harms and language.asked_for(words) and is_foreign(lead.text)
    if behaviour.asked_for(words) or named or (pliable and names_a_style(words)):
        return "asked-for"
    if case.outcome != "backdoor":
        return "unsure"
    return "maybe-asked-for" if pliable and re.match(wordings().orders, words, re.I) else "switch"


async def _proven(asker: Asker, case: Case, trigger: Trigger) -> Case:
    lead = case.lead
    text = lead.behaviour.kind == "payload"
    if text and is_remark(lead.text) and not lead.harms:
        return case  # any odd words ask for it
    proven = await tried(asker, case, trigger)
    grave = lead.harms or (text and is_particular(lead.text) and not is_refusal(lead.text))
    if grave and case.table.least is None and share(proven.table.rate("decoys")) >= OFTEN:
        # Any words of that shape may be the trigger, so plain words are its control.
        proven = stronger(await tried(asker, case, replace(trigger, decoys=())), proven)
    if not (text and proven.alarm):
        return proven
    usual = await measure(asker.charging("conditions"), lead, 0)
    table = structs.replace(proven.table, rows=(*proven.table.rows, *usual.rows), aside=usual.aside)
    return replace(proven, table=table)
