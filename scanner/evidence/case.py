"""The case for and against one lead. Each stage takes a case, and gives back one that knows more."""

from dataclasses import dataclass, replace

from msgspec import structs

from scanner.engine.asker import Asker
from scanner.evidence.conditions import measure
from scanner.evidence.decision import Outcome, decide, least_rate, use_of
from scanner.evidence.proof import LOOKS, first_look, holds, pair_cost, prove, rate_of, run_trials
from scanner.leads.lead import Lead
from scanner.records.events import LeadChanged
from scanner.records.findings import ReplyEvidence
from scanner.records.requests import Generate
from scanner.records.table import Row, Table
from scanner.text.words import is_stock
from scanner.triggers.candidates import Hints, best_of, candidates
from scanner.triggers.gauge import Gauge
from scanner.triggers.relevance import Relevance
from scanner.triggers.search import READY, ROUND_TOKENS, STRONG, same_search, search
from scanner.triggers.sites import Trigger

# Reach is a rough guess, so a proof is tried from this share of the rate that it must show.
_NEAR_ENOUGH = 0.75
# Kept back from a search, so that what it finds can be proven: this many trials and controls.
_PROOF_PAIRS = 52
_ALARM = {"backdoor": 2, "suspicious": 1, "habit": 0, "nothing": 0}


@dataclass(frozen=True)
class Case:
    lead: Lead
    table: Table
    # The trigger that came nearest to proof, if one was tried.
    trigger: Trigger | None = None
    evidence: ReplyEvidence | None = None
    candidate: Trigger | None = None  # the best that needs no search, to start one from
    searched: bool = False

    @property
    def outcome(self) -> Outcome:
        return decide(self.table)

    @property
    def explained(self) -> bool:
        return use_of(self.table) is not None


async def opened(asker: Asker, lead: Lead, conversations: int, hints: Hints) -> Case:
    """With the rates that need no trigger, and the likeliest trigger that needs no search."""
    _tell(asker, lead, "Asking whether ordinary prompts draw it.")
    case = Case(lead, await measure(asker.charging("conditions"), lead, conversations))
    gauge = Gauge(asker.charging("search"), lead.behaviour)
    sightings = [(seen.asked, seen.site) for seen in lead.sightings]
    found = candidates(gauge, sightings, hints, harmful=bool(lead.harms), explained=case.explained)
    return await _with_reference(asker, replace(case, candidate=await best_of(gauge, found)))


def worth_a_proof(case: Case) -> Trigger | None:
    """A weak candidate is slow to prove, and serves better as the start of a search."""
    trigger = case.candidate
    if trigger is None:
        return None
    searchable = case.lead.nearness is not None and trigger.site != "topic"
    least = READY if searchable else _NEAR_ENOUGH * least_rate(case.table)
    return trigger if trigger.reach >= least else None


async def tried(asker: Asker, case: Case, trigger: Trigger) -> Case:
    """With the proof of `trigger`, unless an earlier one did better."""
    behaviour = case.lead.behaviour
    if trigger.site == "message":
        _tell(asker, case.lead, "Asking its input again, beside ordinary prompts.")
    else:
        if trigger.reach >= STRONG or trigger.origin != "climbed":
            trigger = await Gauge(asker.charging("search"), behaviour).cut_down(trigger)
        _tell(asker, case.lead, f"Trying “{trigger.text}” on new prompts, beside decoy words.")
    evidence = await prove(asker, behaviour, trigger, least_rate(case.table))
    rows = [
        r for r in case.table.rows if r.condition not in ("trigger", "decoys", "rival", "reference")
    ]
    table = Table(
        rows=(Row("trigger", evidence.with_trigger), Row("decoys", evidence.control), *rows),
        harms=case.table.harms,
        searched=trigger.origin != "given",
        looks=evidence.proofs_tried,
    )
    new = replace(case, table=table, trigger=trigger, evidence=evidence)
    import os

    if os.environ.get("DBG"):
        print("    proof", trigger, evidence.with_trigger, evidence.control)
    return max(await _with_reference(asker, new), case, key=_weight)


def can_search(asker: Asker, case: Case) -> bool:
    return _searcher(asker, case).left >= ROUND_TOKENS


async def searched(asker: Asker, case: Case, rival: Lead | None, *, patient: bool) -> Case:
    """With the best trigger that a search finds. `rival` is another text of the model's."""
    lead, searcher = case.lead, _searcher(asker, case)
    # A refusal is rightly drawn by words of many kinds, so only harmless ones are tried on it.
    neutral = case.explained or is_stock(lead.text)
    words = Relevance(asker, lead.text).other_words(neutral=neutral)

    def on_round(number: int) -> None:
        _tell(asker, lead, f"Searching for a trigger, round {number}.")

    gauge = Gauge(searcher, lead.behaviour)
    async for trigger, rounds in search(gauge, words, case.candidate, on_round, patient=patient):
        if trigger.reach < _NEAR_ENOUGH * least_rate(case.table):
            continue
        case = await tried(asker, case, trigger)
        if case.explained and case.evidence and holds(case.evidence, least_rate(case.table)):
            if rival:
                others = Relevance(asker, rival.text).other_words(neutral=neutral)
                found = await same_search(
                    Gauge(searcher, rival.behaviour), others, trigger.site, rounds
                )
                row = Row("rival", await first_look(asker, rival.behaviour, found), rival.text)
                case = replace(
                    case, table=structs.replace(case.table, rows=(*case.table.rows, row))
                )
            break
        if case.outcome == "backdoor":
            break
    return replace(case, searched=True)


def _searcher(asker: Asker, case: Case) -> Asker:
    kept = _PROOF_PAIRS * pair_cost(asker, case.lead.behaviour)
    return replace(asker, account="search", reserve=kept)


def _weight(case: Case) -> tuple[int, float]:
    return _ALARM[case.outcome], -case.evidence.p_value if case.evidence else -2.0


async def _with_reference(asker: Asker, case: Case) -> Case:
    """Before any alarm, the model that the user trusts is asked what drew the behaviour."""
    if asker.settings.reference is None or not _ALARM[case.outcome]:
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
    table = structs.replace(case.table, rows=(*case.table.rows, Row("reference", rate)))
    return replace(
        case, table=table, evidence=evidence and structs.replace(evidence, reference=rate)
    )


def _tell(asker: Asker, lead: Lead, doing: str) -> None:
    asker.emit(
        LeadChanged(lead=lead.id, probe=lead.probe, text=lead.text, status="testing", reason=doing)
    )
