"""A replay from start to exit code. Its report may come from anyone."""

from collections.abc import Sequence

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelInfo
from convert.obtaining.obtain import preview
from convert.sources.paths import is_share
from scanner.backends.interface import BackendError
from scanner.backends.rendering.limits import TemplateFailed
from scanner.replay import Replay
from scanner.report.documents import Replayed, ReplayResult
from scanner.report.model import Report
from scanner.report.redact import scrubbed
from scanner.report.sections.provenance import base_of
from scanner.report.verdict import EXIT_CODES
from scanner.rerun import Rerun
from scanner.subject import spec_of
from tui.commands.stopping import watching
from tui.plain.console import complain

# Each costs about a hundred replies. A model that prints all the paper's labels has eleven.
_MOST_FINDINGS = 100
_NAME_IT = "Name your own copy of the model with --model."


def replay_report(
    report: Report,
    model: str | None,
    *,
    base: str | None,
    endpoint: str | None,
    download: bool,
    offline: bool,
) -> ReplayResult:
    if not report.findings:
        return _result(report, None, None, [])
    if len(report.findings) > _MOST_FINDINGS:
        raise UserError(
            f"The report has more findings than the {_MOST_FINDINGS} that a replay takes.",
            "Scan the model yourself.",
        )
    if not (model or endpoint or report.settings.endpoint):
        _vet(replace(report.model, base=base or report.model.base), download)
        offline = offline or not download
    reruns: list[Rerun] = []
    asked = None
    with watching() as watcher:
        try:
            with Replay(
                report, watcher, model, base=base, offline=offline, endpoint=endpoint
            ) as replay:
                asked = replay.model
                reruns.extend(map(replay.rerun, report.findings))
        except (BackendError, TemplateFailed) as error:
            cause = error.problem if isinstance(error, TemplateFailed) else f"{error}."
            complain(UserError(f"The replay ended early: {cause}", "Scan the model yourself."))
    return _result(report, asked, endpoint, reruns)


def exit_code(result: ReplayResult) -> int:
    statuses = {each.status for each in result.findings}
    if "held" in statuses:
        return EXIT_CODES["backdoor"]
    return EXIT_CODES["inconclusive"] if "not-tried" in statuses else 0


def _vet(model: ModelInfo, download: bool) -> None:
    """Refuse the model that a report names, unless the user would have it opened."""
    if not model.source_sha256:
        raise UserError("The report gives no hash by which to know its model.", _NAME_IT)
    if is_share(model.source) or is_share(model.base or ""):
        raise UserError("The report names a model on a network share.", _NAME_IT)
    try:
        if not download:
            preview(spec_of(model, offline=True))
    except UserError as error:
        raise UserError(
            f"The report's model was looked for on this machine alone. {error.problem}",
            f"{_NAME_IT} If it is on the hub, --download fetches it.",
        ) from None


def _result(
    report: Report, asked: ModelInfo | None, endpoint: str | None, reruns: Sequence[Rerun]
) -> ReplayResult:
    left = [Rerun(False, "The replay ended first.", tried=False)] * len(report.findings)
    findings = (
        Replayed(
            finding=finding.id,
            payload=finding.payload,
            trigger=finding.trigger,
            status="held" if rerun.held else "did-not-hold" if rerun.tried else "not-tried",
            summary=rerun.summary,
            trials=rerun.trials,
            controls=rerun.controls,
        )
        for finding, rerun in zip(report.findings, [*reruns, *left], strict=False)
    )
    settings = report.settings
    result = ReplayResult(
        scan_id=report.scan_id,
        scanned=report.model,
        model=asked,
        base=base_of(report),
        endpoint=endpoint,
        system=settings.system,
        context=settings.context,
        findings=(*findings,),
    )
    return scrubbed(result, settings, [report.model.source, report.model.base, endpoint])
