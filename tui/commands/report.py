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
    found = open_report(scan)
    delivery.write([row_of(found)])
    delivery.print(lambda: show_result(found, json=json))
    return 0 if delivery.finish() else EXIT_BAD_INPUT
