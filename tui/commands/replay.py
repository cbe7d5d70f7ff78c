"""`loopscan replay`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options


def replay(
    scan: options.ScanOrFile,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Try your own copy, or another quantization.",
            rich_help_panel=options.MODEL_PANEL,
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            "--base",
            metavar="MODEL",
            help="Your own copy of the model that an adapter goes onto.",
            rich_help_panel=options.MODEL_PANEL,
        ),
    ] = None,
    download: Annotated[
        bool,
        typer.Option(
            "--download",
            help="Fetch the model that the report names, if it is not here.",
            rich_help_panel=options.MODEL_PANEL,
        ),
    ] = False,
    endpoint: options.Endpoint = None,
    offline: options.Offline = None,
    outputs: options.DocumentOutputs = None,
    json: options.Json = False,
) -> int:
    """Check a report's findings on your own copy of the model. Exits with 1 if any holds."""
    from scanner.history.listing import open_report
    from scanner.report.documents import of_replay
    from scanner.report.verdict import worst_exit_code
    from tui.commands.outputs import deliver, plan_documents
    from tui.commands.replaying import exit_code, replay_report
    from tui.commands.targets import check_endpoint
    from tui.config import with_flags

    config = with_flags(offline=offline)
    if endpoint is not None:
        check_endpoint(config, endpoint)
    paths = plan_documents(outputs, keep=[Path(scan)])
    result = replay_report(
        open_report(scan),
        model,
        base=base,
        endpoint=endpoint,
        download=download,
        offline=config.offline,
    )
    return worst_exit_code([exit_code(result), deliver(of_replay(result), paths, json=json)])
