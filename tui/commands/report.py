"""`loopscan report`"""

from pathlib import Path

from scanner.report.verdict import EXIT_BAD_INPUT
from tui.commands import options


def report(
    scan: options.ScanOrFile, outputs: options.Outputs = None, json: options.Json = False
) -> int:
    """Show or export an earlier scan. The model is not needed."""
    from scanner.history.listing import open_report
    from tui.commands.outputs import deliver, plan_outputs

    [paths] = plan_outputs(outputs or [], 1, keep=[Path(scan)])
    return 0 if deliver(open_report(scan), paths, json=json) else EXIT_BAD_INPUT
