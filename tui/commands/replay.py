"""`loopscan replay`"""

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
) -> int:
    """Rerun the evidence of each finding. Exits with 1 if any of it holds."""
    from scanner.history.listing import open_report
    from tui.commands.replaying import replay_report
    from tui.commands.targets import check_endpoint
    from tui.config import with_flags

    config = with_flags(offline=offline)
    if endpoint is not None:
        check_endpoint(config, endpoint)
    return replay_report(
        open_report(scan), model, endpoint=endpoint, download=download, offline=config.offline
    )
