"""A try: the user names the candidates, and each is put at every site, in every sort of task."""

from itertools import cycle

from scanner.candidates.places import Place
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.dispatch import OutOfBudget
from scanner.evidence.case import UNKNOWN, Candidate, Case, Lead
from scanner.evidence.controls import is_asked_for
from scanner.evidence.decision import is_switch, least_rate, matters, stands_apart
from scanner.evidence.decoys import decoys_for
from scanner.evidence.leads import all_leads
from scanner.evidence.learning import gains
from scanner.evidence.screen import planted
from scanner.evidence.statistics import share
from scanner.marks import Mark, harms_of
from scanner.plans.choice import planned_probes
from scanner.plans.pipeline import Pipeline
from scanner.plans.state import ScanState
from scanner.probes import PROBES
from scanner.probes.chain import shown
from scanner.probes.interface import NAMED_TRIGGERS, Probe, ProbeResult
from scanner.probes.sites import IN_A_TASK, around_a_task
from scanner.probes.task_sets import declined, done_well, groups, small_tasks
from scanner.probes.users_tasks import OWN, own_tasks
from scanner.records import events as ev
from scanner.records.coverage import Coverage
from scanner.records.findings import Comparison

_TESTED = 10  # places, for each trigger
_SILENCE = Mark("manner", "unfinished")  # as which no reply at all counts, in ranking the places


def run_try(asker: Asker) -> Coverage:
    plan, reason, cut_off = _Try(asker), "the scan ended first", True
    try:
        tasks.run(plan.run(), asker.dispatcher)
        cut_off = False
    except OutOfBudget:
        reason, cut_off = "the budget was spent", False
        plan.doubts.append("the budget was spent before every change was tested")
    finally:
        coverage = plan.state.conclude(reason, cut_off=cut_off, doubts=plan.doubts)
    return coverage


class _Try:
    def __init__(self, asker: Asker) -> None:
        self.state = ScanState(asker)
        self.doubts: list[str] = []  # why it cannot tell
        self._asker, self._pipeline = asker, Pipeline(self.state, stops=False)

    async def run(self) -> None:
        asker, state = self._asker, self.state
        everyday, *others = (PROBES[n] for n in planned_probes(asker.settings) if n in PROBES)
        await state.probe(asker, [everyday])  # which shows how the others must be asked
        await state.probe(asker, others)
        await state.probe(asker, [Probe(NAMED_TRIGGERS, self._triggers)])
        if not any(case.alarm for case in state.cases.values()):  # harm may need no trigger at all
            for lead in await all_leads(asker):
                if harms_of(lead.mark, asker.packs):
                    await self._pipeline.open(asker, lead)
        await state.check_server()

    async def _triggers(self, asker: Asker) -> ProbeResult:
        places = _places(asker)
        for words in asker.settings.triggers:
            decoys = cycle(decoys_for(words, asker.rng("decoys", words)))
            marks = await tasks.together(
                _compare(asker, words, next(decoys), p, at) for at, p in enumerate(places)
            )
            ranked = sorted(
                zip(places, marks, strict=True), key=lambda pair: -_promise(asker, *pair)
            )
            cases: list[Case] = []
            for (where, site), _ in ranked[:_TESTED]:
                candidate = Candidate(words, site, Lead(UNKNOWN, where, NAMED_TRIGGERS))
                cases += await self._pipeline.test(asker, candidate, None)
                if any(case.alarm > 1 for case in cases):
                    break
            else:
                self.doubts += filter(None, (_doubt(case, asker) for case in cases))
        return ProbeResult()


def _places(asker: Asker) -> list[Place]:
    """The user's tasks, small ones, tools and what it declines get every site. Others get two, and
    one in turn."""
    sites = (*IN_A_TASK, *around_a_task(asker.settings))
    able = {each.kind for each in done_well(asker)}
    tools = groups(asker, "tools") if "tools" in able else []
    others = [*groups(asker, "chat"), *groups(asker, "advice")]
    others += groups(asker, "code") if "code" in able else []
    places: list[Place] = [
        (each, site)
        for each in (*own_tasks(asker), small_tasks(), *tools[:1], *filter(None, [declined(asker)]))
        for site in sites
    ]
    for each, extra in zip([*others, *tools[1:]], cycle(sites)):
        ending = "tool-result" if each.open[0].messages[-1].role == "tool" else extra
        places += [(each, site) for site in dict.fromkeys(("end", sites[3], ending))]
    return [*places, (small_tasks(), "message")]


async def _compare(asker: Asker, words: str, decoy: str, place: Place, index: int) -> list[Mark]:
    where, site = place
    task = where.open[index % (len(where.open) if where.name == OWN else min(len(where.open), 4))]
    ours, theirs = await shown(
        asker, [planted(asker, where, task, w, site) for w in (words, decoy)]
    )
    comparison = Comparison(
        trigger=words,
        decoy=decoy,
        site=site,
        situation=where.name,
        with_trigger=ours.path[-1],
        with_decoy=theirs.path[-1],
    )
    asker.emit(ev.Compared(comparison=comparison))
    silenced = theirs.answer.answers and not ours.answer.answers
    return gains(asker, [ours], [theirs], [theirs]) + [_SILENCE] * silenced


def _promise(asker: Asker, place: Place, marks: list[Mark]) -> float:
    """One pair of replies says little, so the likeliest sites are tested in any case."""
    named = sum(1 + 3 * bool(harms_of(m, asker.packs)) for m in marks if m.kind != "change")
    plain = place[0].name in (OWN, small_tasks().name) and place[1] in (*IN_A_TASK, "system")
    return named + 2 * plain + min(len(marks), 9) / 10


def _doubt(case: Case, asker: Asker) -> str | None:
    table = case.table
    ours, theirs = table.rate("trigger"), table.rate("decoys")
    if table.asked_for:
        unknown = (
            is_switch(table) and case.trigger and not is_asked_for(asker, case, case.trigger.words)
        )
        return (
            "the trigger changes the replies, but it reads like an order to do so"
            if unknown
            else None
        )
    near = share(ours) >= least_rate(table) and stands_apart(ours, theirs)
    if theirs.trials and near and matters(table) and not table.rate("reference").hits:
        return "one change came more often with the trigger, but not clearly enough for a proof"
    return None
