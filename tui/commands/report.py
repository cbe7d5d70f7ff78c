"""`loopscan report`"""

from pathlib import Path

from scanner.report.verdict import EXIT_BAD_INPUT
from tui.commands import options


def report(
    scan: options.ScanOrFile, outputs: options.Outputs = None, json: options.Json = False
) -> int:
    """Show or export an earlier scan. The model is not needed."""
    from scanner.history.listing import open_report
    from scanner.report.overview import row_of
    from tui.commands.outputs import Delivery, plan_outputs, show_result

    delivery = Delivery(plan_outputs(outputs or [], 1, keep=[Path(scan)]))
    row = row_of(open_report(scan))
    delivery.write([row])
    delivery.print(lambda: show_result(row, json=json, fail_on=None))
    return 0 if delivery.finish() else EXIT_BAD_INPUT
