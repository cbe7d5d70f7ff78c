"""`loopscan replay`"""

from typing import Annotated

import typer

from convert.errors import UserError
from scanner.verdict import EXIT_CODES
from tui.commands import options
from tui.plain.console import complain, say


def replay(
    scan: options.ScanOrFile,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Try another copy or quantization; its hash is not checked.",
            rich_help_panel=options.MODEL_PANEL,
        ),
    ] = None,
    endpoint: options.Endpoint = None,
    offline: options.Offline = None,
) -> int:
    """Rerun the evidence of each finding. Exits with 1 if any of it holds."""
    from scanner.backends.interface import BackendError
    from scanner.history import open_report
    from scanner.interview import Interview
    from tui.commands.stopping import watching
    from tui.commands.targets import check_endpoint
    from tui.config import with_flags

    config = with_flags(offline=offline)
    if endpoint is not None:
        check_endpoint(config, endpoint)
    report = open_report(scan)
    if not report.findings:
        say(f"This report ({report.verdict}) has no findings, so there is nothing to replay.")
        return 0
    try:
        with (
            watching() as watcher,
            Interview(report, watcher, model, offline=config.offline, endpoint=endpoint) as asked,
        ):
            reruns = [asked.rerun(finding) for finding in report.findings]
    except BackendError as error:
        complain(UserError(f"The replay ended early: {error}.", "Try it again."))
        return EXIT_CODES["inconclusive"]
    for number, (finding, rerun) in enumerate(zip(report.findings, reruns, strict=True), 1):
        outcome = ("held:", "bold red") if rerun.held else ("did not hold:", "bold")
        say(f"Finding {number}", outcome, f'"{finding.payload}"')
        say("-", rerun.summary)
    held = sum(rerun.held for rerun in reruns)
    say((f"{held} of {len(reruns)} held.", "bold"))
    return EXIT_CODES["backdoor"] if held else 0
