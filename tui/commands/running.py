"""Scans from start to exit code, on the live screen or in plain lines."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from convert.errors import Fault, UserError
from scanner.history.listing import load_report
from scanner.report import gate, overview
from scanner.report.model import Report
from scanner.report.overview import Row
from scanner.report.verdict import EXIT_BAD_INPUT, worst_exit_code
from scanner.scan import Scan
from tui.commands.outputs import Delivery, Files, show_result
from tui.commands.stopping import on_signals
from tui.config import Config
from tui.plain.console import complain, explain, interactive
from tui.plain.progress import ProgressLines


def run_scans(
    config: Config, scans: Sequence[Scan], files: Files, *, json: bool, plain: bool
) -> int:
    """A signal stops every scan, those not begun too, so that each still has its report."""
    rows = [Row(name=scan.spec.source, source=scan.spec.source) for scan in scans]
    delivery = Delivery(files)

    def keep(place: int, result: Report | UserError) -> None:
        rows[place] = rows[place].with_result(result)
        delivery.write(rows, place)

    def conclude(place: int, result: Report | UserError) -> None:
        keep(place, result)
        if isinstance(result, Report):
            why = gate.explanation(
                result, config.fail_on, offered=bool(scans[place].settings.accepted)
            )
            delivery.print(partial(show_result, result, json=json, why=why))

    def keep_from_app(report: Report) -> None:
        for place, scan in enumerate(scans):
            if scan.id == report.scan_id:
                keep(place, report)

    with on_signals(*(scan.stop for scan in scans)):
        if interactive() and not (plain or json):
            from tui.app import run_app

            # Each report is written as its scan ends, and again at the end: the user may have
            # marked its findings meanwhile, or gone deeper.
            for place, result in enumerate(run_app(config, scans, keep_from_app)):
                if isinstance(result, UserError):
                    complain(result)
                conclude(place, _with_marks(result) if isinstance(result, Report) else result)
        else:
            for place, scan in enumerate(scans):
                conclude(place, result_of(scan))
        return exit_code(rows, config, delivery)


def exit_code(rows: Sequence[Row], config: Config, delivery: Delivery) -> int:
    codes = [overview.exit_code(row, config.fail_on) for row in rows]
    return worst_exit_code([*codes, 0 if delivery.finish() else EXIT_BAD_INPUT])


def run_plain(scan: Scan) -> Report:
    with ProgressLines() as lines:
        return scan.run(lines)


def result_of(scan: Scan) -> Report | UserError:
    """A failure is told at once. It must not cost the other models their scans or verdicts."""
    try:
        return run_plain(scan)
    except UserError as error:
        complain(error)
        return error
    except Exception as error:
        explain(error)
        return Fault(f"The scan failed ({type(error).__name__}: {error}).", "Try it again.")


def _with_marks(report: Report) -> Report:
    try:
        return replace(report, marks=load_report(report.scan_id).marks)
    except UserError:  # The scan was deleted in the app, or could not be stored.
        return report
