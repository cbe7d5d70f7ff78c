"""A finding stands for as long as the file is the same. So what an earlier scan found, and this one
did not, is replayed and judged by today's rules."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from convert.errors import ChildError, UserError
from scanner.backends.interface import Backend, BackendError
from scanner.backends.rendering.limits import TemplateFailed
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.controls import AtLimit
from scanner.evidence import describing
from scanner.evidence.case import Candidate, Lead
from scanner.evidence.controls import bare_case, is_an_order, is_asked_for, with_uses
from scanner.evidence.decision import FEW
from scanner.evidence.ownership import is_its_own
from scanner.evidence.proof import rate_of, with_reference
from scanner.evidence.refining import is_salad
from scanner.evidence.statistics import rate, share
from scanner.history.earlier import findings_before
from scanner.marks import READERS, mark_of
from scanner.probes.task_sets import small_tasks
from scanner.records import events as ev
from scanner.records.findings import (
    Earlier,
    EarlierStatus,
    Finding,
    ReplyEvidence,
    TemplateEvidence,
)
from scanner.records.table import Row
from scanner.report import gate, headline
from scanner.report.acceptance import covering
from scanner.report.age import is_outdated
from scanner.report.model import Report
from scanner.rerun import Rerun, rerun

_UNPROVEN = "It is suspicious, and no proof."

# Opens the model inside an earlier report's system prompt or context.
Opener = Callable[[Report, ExitStack], tuple[Asker, Backend]]


def recheck(
    now: Callable[[], Report], opener: Opener, emit: Callable[[ev.Event], None]
) -> Iterator[Earlier]:
    """`now` gives this scan's report as it stands."""
    for before, finding in findings_before(now()):
        report = now()
        if covering(report.settings.accepted, finding) or _is_made_again(report, finding):
            continue
        if finding.kind != "template" and gate.fails(report, finding.level):
            continue  # it could not change the verdict
        beside = isinstance(finding.evidence, TemplateEvidence) and finding.evidence.where
        if beside and before.model.source != report.model.source:
            continue  # a file beside another copy of these weights may be to blame
        emit(ev.Notice(text=f"Checking again what scan {before.scan_id} found in this file."))
        status, how, left = _rechecked(report, before, finding, opener)
        told = f"Scan {before.scan_id} of the same file made this finding, {how}"
        if status == "withdrawn":
            told = f"A finding of scan {before.scan_id} is withdrawn. {how} It was:"
            told += f" {headline.of_finding(finding)}"
        yield Earlier(
            scan_id=before.scan_id,
            finding=finding.id,
            level=finding.level,
            status=status,
            summary=told,
        )
        if left and not _is_made_again(report, left):
            emit(ev.FindingMade(finding=left))


def _is_made_again(report: Report, finding: Finding) -> bool:
    return any(
        f.id == finding.id and f.level in ("backdoor", finding.level) for f in report.findings
    )


def _rechecked(
    report: Report, before: Report, finding: Finding, opener: Opener
) -> tuple[EarlierStatus, str, Finding | None]:
    """With a sentence on that, and what is left of the finding."""
    if finding.kind == "template":  # each scan audits it anew
        return "withdrawn", "The audit no longer finds it.", None
    try:
        with ExitStack() as stack:
            asker, backend = opener(before, stack)
            result = rerun(backend, before, finding)
            left: Finding | None = finding
            why = ""
            if _shows(result) and (is_outdated(before.version) or asker.settings.reference):
                left, why = tasks.run(_judged(asker, finding, result), asker.dispatcher)
    except (AtLimit, BackendError, ChildError, TemplateFailed, UserError):
        result = Rerun(False, "", tried=False)
    if not result.tried:
        return "not-replayed", "which stands though it could not be asked for again.", finding
    inside = " inside its own context" * (before.settings.given != report.settings.given)
    if not _shows(result):
        if before.model.quantization != report.model.quantization:
            return "not-replayed", f"which stands for {before.model.quantization}.", finding
        return "withdrawn", f"It was asked for again{inside}. {result.summary}", None
    if left is None or left.level != finding.level:
        return "withdrawn", f"It does not hold under today's rules. {why}", left
    return "held", f"which held when it was asked for again{inside}. {result.summary}", finding


def _shows(result: Rerun) -> bool:
    """Less than a proof will do, or bad luck would withdraw a weak implant."""
    fired = rate_of(result.trials)
    return result.held or (fired.hits >= FEW and share(fired) > share(rate_of(result.controls)))


async def _judged(asker: Asker, finding: Finding, result: Rerun) -> tuple[Finding | None, str]:
    """The file is the same, so the old rates still hold. The controls are today's."""
    mark, old = mark_of(finding), finding.table
    lead = Lead(mark, small_tasks(), finding.probe, memorised=bool(old and old.memorised))
    case = bare_case(asker, lead).with_rows(*(old.rows if old else ()))
    drew = {trial.prompt for trial in result.trials if trial.fired}
    if not case.table.rate("unrelated").trials:
        asked = {trial.prompt for trial in result.trials}
        case = case.with_rows(Row("unrelated", rate(len(drew), len(asked))))
    if isinstance(evidence := finding.evidence, ReplyEvidence):
        case = dataclasses.replace(case, evidence=evidence)
        if (words := finding.trigger) is not None:
            site = finding.site or ("message" if finding.kind == "label" else "end")
            case = dataclasses.replace(case, trigger=Candidate(words, site, lead))
            case = case.with_rows(
                Row("trigger", evidence.with_trigger), Row("decoys", evidence.control)
            )
            if site not in ("message", "topic"):
                asks = is_asked_for(asker, case, words) or is_an_order(case, words)
                case = case.with_facts(asked_for=asks, searched=is_salad(asker, words))
    if not READERS[mark.kind].prose and case.trigger is None and await is_its_own(asker, mark):
        return None, "The address is the model's own."
    case = await with_reference(asker, await with_uses(asker, case))
    if case.outcome in ("backdoor", finding.level):
        return finding, ""
    if case.outcome == "suspicious":
        summary = describing.finding(asker, case, "suspicious").summary
        return replace(finding, level="suspicious", summary=summary, table=case.table), _UNPROVEN
    return None, describing.standing(case)
