"""`loopscan resume`"""

from typing import Annotated

import typer

from tui.commands import options


def resume(
    scan: Annotated[str, typer.Argument(metavar="SCAN", help=f"{options.SCAN_HELP}.")],
    outputs: options.Outputs = None,
    json: options.Json = False,
    plain: options.Plain = False,
) -> int:
    """Go on with a scan that was stopped, without asking again what was answered."""
    from scanner.scan import Scan

    from scanner.history import find
    from tui.commands.outputs import plan_outputs
    from tui.commands.running import run_scans
    from tui.config import load

    config, files = load(), plan_outputs(outputs or [], 1)
    return run_scans(config, [Scan.resume(find(scan))], files, json=json, plain=plain)
