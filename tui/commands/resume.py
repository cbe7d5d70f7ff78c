"""`loopscan resume`"""

from typing import Annotated

import typer

from tui.commands import options


def resume(
    scan: Annotated[str, typer.Argument(metavar="SCAN", help=f"{options.SCAN_HELP}.")],
    offline: options.Offline = None,
    fail_on: options.FailOn = None,
    outputs: options.Outputs = None,
    json: options.Json = False,
    plain: options.Plain = False,
) -> int:
    """Go on with a scan that was stopped, from where it ended."""
    from msgspec.structs import replace

    from scanner.history.listing import find
    from scanner.scan import Scan
    from tui.commands.outputs import plan_outputs
    from tui.commands.running import run_scans
    from tui.config import with_flags

    config = with_flags(offline=offline, fail_on=fail_on)
    files = plan_outputs(outputs or [], 1)
    resumed = Scan.resume(find(scan))
    # A scan that began offline stays so, unless the flag says otherwise.
    if offline is not None or config.offline:
        resumed.spec = replace(resumed.spec, offline=config.offline)
    return run_scans(config, [resumed], files, json=json, plain=plain)
