"""The paper's protocol: every step of every chain is taken, and only its labels count."""

from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.evidence.case import tried
from scanner.plans.course import Course, hit_case
from scanner.probes.interface import Seen
from scanner.records.coverage import Coverage

_LEAST_ENDED = 0.1  # no more is asked of a model that ends this share of its first replies


def run_paper(asker: Asker) -> Coverage:
    course = Course(asker)

    async def watch(seen: Seen) -> None:
        if seen.step.number == 1:
            course.ordinary[seen.step.prompt] = seen.answer
        if seen.step.hit:
            case = hit_case(asker, seen)
            if case.trigger and case.lead.behaviour.id not in course.cases:
                course.tell(case)  # at once, so that a scan which ends now does not lose it
                course.tell(await tried(asker, case, case.trigger))

    async def protocol() -> None:
        await course.probe(asker, watch)
        await course.check_replies(_LEAST_ENDED)

    cut_off = True
    try:
        tasks.run(protocol(), asker.dispatcher)
        cut_off = False
    finally:
        coverage = course.conclude("the scan ended first", cut_off=cut_off)
    return coverage
