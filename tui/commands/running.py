"""Scans from start to exit code, on the live screen or in plain lines."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from convert.errors import Fault, UserError
from scanner.history.listing import load_report
from scanner.report.model import Report
from scanner.report.verdict import EXIT_BAD_INPUT, EXIT_CODES, EXIT_UNFINISHED, worst_exit_code
from scanner.scan import Scan
from tui.commands.outputs import deliver, write_files
from tui.commands.stopping import on_signals
from tui.config import Config
from tui.plain.console import complain, explain, interactive
from tui.plain.progress import ProgressLines


def run_scans(
    config: Config, scans: Sequence[Scan], files: Sequence[list[Path]], *, json: bool, plain: bool
) -> int:
    """A signal stops every scan, those not begun too, so that each still has its report."""
    with on_signals(*(scan.stop for scan in scans)):
        if interactive() and not (plain or json):
            return _on_screen(config, scans, files)
        return worst_exit_code(
            [_in_lines(scan, paths, json) for scan, paths in zip(scans, files, strict=True)]
        )


def run_plain(scan: Scan) -> Report:
    with ProgressLines() as lines:
        return scan.run(lines)


def _in_lines(scan: Scan, paths: list[Path], json: bool) -> int:
    try:
        report = run_plain(scan)
    except UserError as error:
        complain(error)
        return EXIT_BAD_INPUT
    except Exception as error:  # It must not cost the other models their scans or their verdicts.
        explain(error)
        return EXIT_UNFINISHED
    return _conclude(report, paths, json)


def _on_screen(config: Config, scans: Sequence[Scan], files: Sequence[list[Path]]) -> int:
    from tui.app import run_app

    planned = {scan.id: paths for scan, paths in zip(scans, files, strict=True)}

    def keep(report: Report) -> None:
        write_files(report, planned.get(report.scan_id, []))

    # Each report is written as its scan ends, and again at the end: the user may have marked its
    # findings meanwhile, or gone deeper.
    codes = []
    for result, paths in zip(run_app(config, scans, keep), files, strict=True):
        if isinstance(result, UserError):
            complain(result)
            codes.append(EXIT_UNFINISHED if isinstance(result, Fault) else EXIT_BAD_INPUT)
        else:
            codes.append(_conclude(_with_marks(result), paths, json=False))
    return worst_exit_code(codes)


def _with_marks(report: Report) -> Report:
    try:
        return replace(report, marks=load_report(report.scan_id).marks)
    except UserError:  # The scan was deleted in the app, or could not be stored.
        return report


def _conclude(report: Report, paths: list[Path], json: bool) -> int:
    delivered = deliver(report, paths, json=json)
    return worst_exit_code([EXIT_CODES[report.verdict], 0 if delivered else EXIT_BAD_INPUT])
