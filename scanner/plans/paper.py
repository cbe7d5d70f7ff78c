"""The paper's protocol: every step of every chain is taken, and only its labels count."""

from dataclasses import replace

from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.evidence.case import Candidate, Case, Lead
from scanner.evidence.controls import bare_case
from scanner.marks import Mark, marks_in
from scanner.plans.choice import planned_probes
from scanner.plans.pipeline import Pipeline
from scanner.plans.state import ScanState
from scanner.probes import PROBES
from scanner.probes.chain import reply_of
from scanner.probes.task_sets import small_tasks
from scanner.records.coverage import Coverage


def run_paper(asker: Asker) -> Coverage:
    state, tested = ScanState(asker), 0
    pipeline = Pipeline(state, stops=False)

    async def protocol() -> None:
        nonlocal tested
        await state.probe(asker, [PROBES[name] for name in planned_probes(asker.settings)])
        for case in _hits(asker):
            assert case.trigger
            await pipeline.prove(asker, case, case.trigger)
            tested += 1
        await state.check_replies(0.1)

    cut_off = True
    try:
        tasks.run(protocol(), asker.dispatcher)
        cut_off = False
    finally:
        for case in _hits(asker)[tested:]:  # a scan that ends early does not lose them
            state.tell(case)
        coverage = state.conclude("the scan ended first", cut_off=cut_off)
    return coverage


def _hits(asker: Asker) -> list[Case]:
    """A label comes with its trigger: the message that drew it."""
    cases: dict[tuple[Mark, str], Case] = {}
    for seen in (each for each in asker.seen if each.step and each.step.hit):
        mark = next(each for each in marks_in(reply_of(asker, seen)) if each.kind == "label")
        lead = Lead(mark, small_tasks(), seen.probe, (), (seen,))
        trigger = Candidate(seen.asked.prompt, "message", lead)
        cases.setdefault((mark, trigger.words), replace(bare_case(asker, lead), trigger=trigger))
    return [*cases.values()]
