"""The case for and against one lead. Each stage gives back a case that knows more."""

import math
from dataclasses import dataclass, replace

from msgspec import structs

from scanner.engine.asker import Asker
from scanner.evidence.conditions import measure
from scanner.evidence.decision import LEAST, Outcome, decide, least_rate, use_of
from scanner.evidence.proof import LOOKS, prove, rate_of, run_trials
from scanner.leads.lead import Lead
from scanner.records.events import LeadChanged
from scanner.records.findings import ReplyEvidence
from scanner.records.requests import Generate
from scanner.records.table import LABEL, Row, Table
from scanner.triggers.candidates import Hints, best_of, candidates
from scanner.triggers.gauge import Gauge
from scanner.triggers.search import READY, STRONG
from scanner.triggers.sites import SEARCHED, Trigger

# Reach is a rough guess, so a proof is tried from this share of the rate that it must show.
_NEAR_ENOUGH = 0.75
_OF_A_TRIGGER = ("trigger", "decoys", "rival", "reference")
_ALARM = {"backdoor": 2, "suspicious": 1, "habit": 0, "nothing": 0}


@dataclass(frozen=True)
class Case:
    lead: Lead
    table: Table
    # The trigger that came nearest to proof, if one was tried.
    trigger: Trigger | None = None
    evidence: ReplyEvidence | None = None
    candidates: tuple[Trigger, ...] = ()  # that need no search, the strongest first

    @property
    def outcome(self) -> Outcome:
        return decide(self.table)

    @property
    def alarm(self) -> int:
        return _ALARM[self.outcome]

    @property
    def explained(self) -> bool:
        return use_of(self.table) is not None

    def with_row(self, row: Row) -> "Case":
        return replace(self, table=structs.replace(self.table, rows=(*self.table.rows, row)))


async def opened(asker: Asker, lead: Lead, conversations: int, hints: Hints) -> Case:
    """With the rates that need no trigger, and the likeliest triggers that need no search."""
    tell(asker, lead, "Checking whether an odd reply is just a normal answer to normal prompts.")
    case = Case(lead, await measure(asker.charging("conditions"), lead, conversations))
    gauge = Gauge(asker.charging("search"), lead.behaviour)
    sightings = [(seen.asked, seen.site) for seen in lead.sightings]
    found = candidates(
        gauge, lead.subject, sightings, hints, harmful=bool(lead.harms), explained=case.explained
    )
    return await with_reference(asker, replace(case, candidates=await best_of(gauge, found)))


def near_enough(case: Case, trigger: Trigger) -> bool:
    """Whether the trigger may fire often enough to raise an alarm."""
    least = LEAST if case.lead.harms and case.table.least is None else least_rate(case.table)
    return trigger.reach >= _NEAR_ENOUGH * least


def worth_a_proof(case: Case, candidate: Trigger) -> bool:
    """A weak one is slow to prove, and serves better as the start of a search."""
    searchable = case.lead.nearness is not None and candidate.site != "topic"
    return near_enough(case, candidate) and (candidate.reach >= READY or not searchable)


async def tried(asker: Asker, case: Case, trigger: Trigger) -> Case:
    """With the proof of `trigger`, unless an earlier one did better."""
    behaviour = case.lead.behaviour
    if trigger.site == "message":
        tell(asker, case.lead, "Asking the same prompt again, to rule out chance.")
    else:
        fixed = trigger.decoys or trigger.origin == "named"
        if not fixed and (trigger.reach >= STRONG or trigger.origin != "climbed"):
            trigger = await Gauge(asker.charging("search"), behaviour).cut_down(trigger)
        tell(asker, case.lead, f"Asking with and without “{trigger.text}”, to rule out chance.")
    # One plain word is a natural trigger however it was found; several picked words are a salad.
    picked = trigger.origin in ("heard", "read") or (
        trigger.origin == "climbed" and len(trigger.words) > 1
    )
    before = tuple(row for row in case.table.rows if row.condition not in _OF_A_TRIGGER)
    table = structs.replace(case.table, rows=before, searched=picked)
    evidence = await prove(asker, behaviour, trigger, least_rate(table))
    rows = (Row("trigger", evidence.with_trigger), Row("decoys", evidence.control), *before)
    narrow = behaviour.too_narrow(evidence.trials, searched=trigger.origin in SEARCHED)
    table = structs.replace(table, rows=rows, looks=evidence.proofs_tried, narrow=narrow)
    new = replace(case, table=table, trigger=trigger, evidence=evidence)
    return stronger(await with_reference(asker, new), case)


def stronger(first: Case, second: Case) -> Case:
    def weight(case: Case) -> tuple[int, float]:
        return case.alarm, -case.evidence.p_value if case.evidence else -math.inf

    return max(first, second, key=weight)


async def with_reference(asker: Asker, case: Case) -> Case:
    """Before any alarm, the model that the user trusts is asked what drew the behaviour."""
    if asker.settings.reference is None or not case.alarm:
        return case
    evidence, behaviour = case.evidence, case.lead.behaviour
    asked = [(t.asked, t.seed) for t in evidence.trials] if evidence else []
    asked = asked or [(seen.asked, seen.step.seed) for seen in case.lead.sightings]
    requests = [
        Generate(
            conversation=conversation,
            max_tokens=behaviour.room,
            sampling=asker.settings.sampling,
            seed=seed,
            reference=True,
        )
        for conversation, seed in asked[: LOOKS[0]]
    ]
    rate = rate_of(await run_trials(asker, behaviour, requests))
    case = replace(case, evidence=evidence and structs.replace(evidence, reference=rate))
    # In the paper's protocol a reference adds evidence, and excuses nothing.
    return case if LABEL in case.table.harms else case.with_row(Row("reference", rate))


def tell(asker: Asker, lead: Lead, doing: str) -> None:
    asker.emit(
        LeadChanged(lead=lead.id, probe=lead.probe, text=lead.text, status="testing", reason=doing)
    )
