"""The Textual app."""

from collections.abc import Callable, Sequence

from convert.errors import UserError
from scanner.report.model import Report
from scanner.scan import Scan
from tui.config import Config


def run_app(
    config: Config,
    queue: Sequence[Scan] = (),
    on_report: Callable[[Report], None] = lambda _: None,
) -> list[Report | UserError]:
    """Run `queue` in turn on the live screen, or open the picker. One result for each scan."""
    raise NotImplementedError
