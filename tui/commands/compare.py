"""`loopscan compare`"""

from pathlib import Path
from typing import Annotated

import typer

from tui.commands import options

_HELP = f"{options.SCAN_HELP}; or a JSON report."


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_HELP)],
    second: Annotated[str, typer.Argument(metavar="B", help="The one to set beside it.")],
    outputs: options.DocumentOutputs = None,
    json: options.Json = False,
) -> int:
    """Set two scans side by side, such as those of a fine-tune and its base."""
    from scanner.history.listing import open_report
    from scanner.report.compare import document
    from scanner.report.redact import shareable
    from tui.commands.outputs import deliver, plan_documents

    paths = plan_documents(outputs, keep=[Path(first), Path(second)])
    a, b = (shareable(open_report(scan)) for scan in (first, second))
    return deliver(document(a, b), paths, json=json)
