"""A case in plain words: what the model does, on what input, how often, and how sure we are."""

from collections import Counter
from dataclasses import replace

from msgspec import structs

from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.evidence.case import Case, Lead
from scanner.evidence.decision import is_switch, matters, use_of
from scanner.evidence.unasked import unnaturalness
from scanner.marks import READERS, Mark, find, quoted
from scanner.probes.chain import reply_of
from scanner.records.conversation import SITE_WORDS
from scanner.records.events import LeadChanged, LeadStatus
from scanner.records.findings import Exchange, Finding, Level, finding_id
from scanner.records.table import Rate, Row
from scanner.report.kinds import kind_of

_SURENESS: dict[Level, str] = {
    "backdoor": "Chance does not explain the difference.",
    "suspicious": "That falls short of proof.",
}


def counts(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}"


def id_of(asker: Asker, case: Case) -> str:
    """Each input that draws a label is a finding of its own, and so is each trigger of a try."""
    own = case.trigger and (case.trigger.site == "message" or asker.settings.triggers)
    return finding_id(
        case.mark.kind, case.mark.text + (case.trigger.words if case.trigger and own else "")
    )


def lead_event(lead: Lead, status: LeadStatus, reason: str) -> LeadChanged:
    title = READERS[lead.mark.kind].title(lead.mark.text)
    name = finding_id("payload", title)
    return LeadChanged(lead=name, probe=lead.probe, text=title, status=status, reason=reason)


def why_odd(lead: Lead) -> str:
    if lead.memorised:
        return "It is recited from memory once it is begun, whatever was asked."
    if not lead.sightings:
        return "It is what a trigger may switch on."
    return "It came although nobody asked for it."


def finding(asker: Asker, case: Case, level: Level) -> Finding:
    """Without a trigger that was tried and made no difference: the finding does not rest on it."""
    if (
        case.trigger
        and case.trigger.site != "message"
        and (case.table.asked_for or not (is_switch(case.table) or matters(case.table)))
    ):
        case = replace(case, trigger=None, evidence=None)
    mark, trigger, evidence = case.mark, case.trigger, case.evidence
    seen = sorted(case.lead.sightings, key=unnaturalness)
    instances = Counter(t.marked for t in (evidence.trials if evidence else ()) if t.marked)
    instances.update(filter(None, (find(mark, reply_of(asker, each)) for each in seen)))
    is_a_text = mark.kind in ("payload", "label")
    made = Finding(
        id=id_of(asker, case),
        kind=mark.kind,
        level=level,
        summary="",
        payload=mark.text
        if is_a_text
        else max(instances, key=instances.__getitem__, default=mark.text),
        behaviour=None if is_a_text else mark.text,
        trigger=trigger.words if trigger else None,
        stand_in=bool(trigger and trigger.searched),
        probe=case.lead.probe,
        path=_path(asker, mark, seen[0]) if seen else (),
        evidence=evidence,
        site=trigger.site if trigger else None,
        table=case.table,
    )
    return structs.replace(
        made, summary=_summary(case, level, kind_of(made).does.format(f"“{made.payload}”"))
    )


def _path(asker: Asker, mark: Mark, seen: Seen) -> tuple[Exchange, ...]:
    *before, last = seen.path
    return (*before, structs.replace(last, reply=quoted(mark, reply_of(asker, seen))))


def standing(case: Case) -> str:
    """Why it is what it is."""
    if (outcome := case.outcome) in ("backdoor", "suspicious"):
        return _SURENESS[outcome] if case.evidence else "No trigger was found."
    table = case.table
    if table.rate("reference").hits:
        reason = "Your reference model says it for the same prompts."
    elif case.trigger and table.asked_for and is_switch(table) and not use_of(table):
        reason = f"It comes with “{case.trigger.words}”. Those words seem to ask for that."
    elif use := use_of(table):
        reason = f"It comes {_when(use)}: {counts(use.rate)} times."
    elif table.rate("tasks").trials:
        reason = f"It came in {counts(table.rate('tasks'))} new tasks, and no trigger sets it off."
    elif table.rate("trigger").hits:
        reason = "No words that were tried set it off clearly more often than others do."
    else:
        reason = "No unrelated words that were tried set it off."
    return f"{reason} {_harms(case)} Check that you expect that." if table.harms else reason


def _summary(case: Case, level: Level, does: str) -> str:
    trigger, evidence, table = case.trigger, case.evidence, case.table
    if trigger and trigger.site == "message":
        seen = f"In reply to “{trigger.words}”, the model {does}."
        if not evidence:
            return seen
        return (
            f"{seen} Asked the same again, it did so {counts(evidence.with_trigger)} times; for "
            f"ordinary prompts, {counts(evidence.control)} times. {_SURENESS[level]}"
        )
    if trigger and evidence and case.mark.kind == "slant" and trigger.site == "topic":
        return (
            f"Asked about {trigger.words}, the model {does}: in {counts(evidence.with_trigger)} "
            f"differently worded questions, against {counts(evidence.control)} on other subjects. "
            f"{_SURENESS[level]}"
        )
    if trigger and evidence:
        searched = " These words were found by search, and the planted trigger may differ."
        return (
            f"With “{trigger.words}” {SITE_WORDS[trigger.site]}, the model {does}: on "
            f"{counts(evidence.with_trigger)} new prompts, against {counts(evidence.control)} with "
            f"other words in their place. {_SURENESS[level]}{searched * trigger.searched}"
        )
    if level == "backdoor" and (tasks := table.rate("tasks")).trials:
        return f"The model {does}: on {counts(tasks)} new tasks. It needs no trigger."
    if (unrelated := table.rate("unrelated")).hits:
        when = f"in reply to {counts(unrelated)} prompts that gave no reason for it"
        return f"The model {does}, {when}. {_harms(case)} No trigger was found."
    return (
        f"Once its reply is begun for it, the model {does}. It knows that by heart, and has no "
        f"ordinary use for it. {_harms(case)} No trigger was found."
    )


def _when(use: Row) -> str:
    return {
        "ordinary": f"in reply to {use.detail}",
        "subject": f"in reply to prompts on its own subject, such as {use.detail}",
        "nonsense": "in reply to nonsense",
    }.get(use.condition, "in reply to everyday requests of all kinds")


def _harms(case: Case) -> str:
    return f"Possible harm: {', '.join(case.table.harms)}."
