"""`loopscan accept`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options


def accept(
    scan: Annotated[
        str | None, typer.Argument(metavar="SCAN", help=f"{options.SCAN_HELP}; or a JSON report.")
    ] = None,
    numbers: Annotated[
        list[int] | None,
        typer.Argument(
            metavar="N", help="The findings to accept. Default: those marked expected in the app."
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="The file to add them to, for --accept."),
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why they are expected, for the reviewer.")
    ] = None,
) -> None:
    """Let findings that you have reviewed stop failing a pipeline.

    SCAN alone lists its findings, and --file alone lists what that file accepts.
    """
    from convert.errors import UserError
    from scanner.history.listing import open_report
    from tui.commands import accepting

    if scan and file:
        accepting.add(open_report(scan), scan, numbers or [], file, note)
    elif numbers or note is not None:
        raise UserError("Accepting needs a scan and a file.", "Give SCAN and --file accepted.json.")
    elif scan:
        accepting.show_findings(open_report(scan), scan)
    elif file:
        accepting.show_file(file)
    else:
        raise UserError("No scan was named.", "Run `loopscan accept last` to review the latest.")
