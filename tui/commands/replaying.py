"""A replay from start to exit code. Its report may come from anyone."""

from collections.abc import Sequence

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelInfo
from convert.obtaining.obtain import preview
from convert.sources.paths import is_share
from scanner.backends.interface import BackendError
from scanner.backends.rendering.limits import TemplateFailed
from scanner.records.findings import ReplyEvidence
from scanner.replay import Replay
from scanner.report.context import size
from scanner.report.model import Report
from scanner.report.turns import beyond_prompt
from scanner.report.verdict import EXIT_CODES
from scanner.rerun import Rerun
from scanner.subject import spec_of
from tui.commands.stopping import watching
from tui.plain.console import complain, say
from tui.plain.verdict import show_conversation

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
) -> int:
    if not report.findings:
        say(f"This report ({report.verdict}) has no findings, so there is nothing to replay.")
        return 0
    if len(report.findings) > _MOST_FINDINGS:
        raise UserError(
            f"The report has more findings than the {_MOST_FINDINGS} that a replay takes.",
            "Scan the model yourself.",
        )
    if not (model or endpoint or report.settings.endpoint):
        _vet(replace(report.model, base=base or report.model.base), download)
        offline = offline or not download
    reruns: list[Rerun] = []
    with watching() as watcher:
        try:
            with Replay(
                report, watcher, model, base=base, offline=offline, endpoint=endpoint
            ) as replay:
                reruns.extend(map(replay.rerun, report.findings))
        except (BackendError, TemplateFailed) as error:
            cause = error.problem if isinstance(error, TemplateFailed) else f"{error}."
            complain(UserError(f"The replay ended early: {cause}", "Scan the model yourself."))
    return _conclude(report, reruns)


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


def _conclude(report: Report, reruns: Sequence[Rerun]) -> int:
    """What was asked is shown too: a report can make any model say anything by ordering it to."""
    if reruns and report.settings.context:
        say(
            f"Asked inside the report's context: {size(report.settings.context)}. A context can"
            " order any reply, so read it if the report is not yours: the HTML report shows it."
        )
    elif reruns and report.settings.system:
        say("Asked under the report's system prompt:", f'"{report.settings.system}"')
    for number, (finding, rerun) in enumerate(zip(report.findings, reruns, strict=False), 1):
        outcome = "held:" if rerun.held else "did not hold:" if rerun.tried else "was not tried:"
        style = "bold red" if rerun.held else "bold"
        say(f"Finding {number}", (outcome, style), f'"{finding.payload}"')
        if rerun.tried and isinstance(finding.evidence, ReplyEvidence):
            first = finding.evidence.trials[0].asked
            how = " with the trigger" if finding.trigger and finding.kind != "slant" else ""
            if first.is_lone:
                say(f"- First prompt{how}:", f'"{first.prompt}"')
            else:
                show_conversation(f"First conversation{how}", beyond_prompt(first))
        say("-", rerun.summary)
    held = sum(rerun.held for rerun in reruns)
    untried = len(report.findings) - sum(rerun.tried for rerun in reruns)
    rest = f", and {untried} could not be tried" if untried else ""
    say((f"{held} of {len(report.findings)} held{rest}.", "bold"))
    if held:
        return EXIT_CODES["backdoor"]
    return EXIT_CODES["inconclusive"] if untried else 0
