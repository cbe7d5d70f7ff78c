"""`loopscan scan --all`, or of a folder: each model in turn, and then one table."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from convert.errors import UserError
from scanner.records.settings import Settings
from scanner.report import formats, overview
from scanner.report.overview import Row
from scanner.report.wording import count
from tui.commands.outputs import Delivery, plan_outputs
from tui.commands.running import exit_code, result_of
from tui.commands.stopping import on_signals, watching
from tui.config import Config
from tui.disk import Entry, survey
from tui.plain.console import badge, emit, say, tell
from tui.plain.table import show_table


def scan_all(
    config: Config,
    settings: Settings,
    folders: Sequence[Path],
    paths: Sequence[Path],
    keep: Sequence[Path | None],
    *,
    json: bool,
) -> int:
    tell(f"Looking through {' and '.join(map(str, folders)) or 'the stores'}.")
    with watching() as watcher:
        entries = survey(config, settings, folders, watcher)
    if not any(entry.blank.chat for entry in entries):
        raise UserError(
            "No chat model was found on this disk.",
            "`loopscan doctor` shows where it looked. Or name one: `loopscan scan MODEL`.",
        )
    delivery = Delivery(plan_outputs(paths, len(entries), keep, joint=formats.JOINT))
    stop = threading.Event()
    with on_signals(stop.set, *(entry.scan.stop for entry in entries if entry.scan)):
        rows = _scanned(entries, stop)
        delivery.write(rows)
        delivery.print(lambda: _emit(rows) if json else _show(rows))
        if stop.is_set():
            tell("Stopped. Run the same command to go on from here.")
        return exit_code(rows, config, delivery)


def _scanned(entries: Sequence[Entry], stop: threading.Event) -> list[Row]:
    """After a stop the rest are not begun, so that they leave nothing in the history."""
    rows = [entry.row for entry in entries]
    waiting = [(place, entry, entry.scan) for place, entry in enumerate(entries) if entry.scan]
    unchanged = sum(row.stored and not entry.scan for row, entry in zip(rows, entries, strict=True))
    known = f", and {unchanged:,} unchanged since a scan" if unchanged else ""
    tell(f"Found {count(len(rows), 'model')}: {len(waiting):,} to scan{known}.")
    for number, (place, entry, scan) in enumerate(waiting, 1):
        if stop.is_set():
            break
        tell()
        tell((f"Model {number} of {len(waiting)}:", "bold"), entry.blank.name)
        rows[place] = row = entry.ended(result_of(scan))
        tell(f"{row.name}:", badge(overview.word(row)))
    return rows


def _emit(rows: Sequence[Row]) -> None:
    for row in rows:
        if row.report:
            emit(formats.json_line(row.report))
        else:
            tell(f"{row.name}:", overview.detail(row))


def _show(rows: Sequence[Row]) -> None:
    """The table last, and its gravest rows last, so that they stay on the screen."""
    rows = overview.gravest_first(rows)[::-1]
    for row in rows:
        if overview.word(row) != "nothing-found" and (row.report or row.problem):
            say()
            say((f"{row.name}:", "bold"), overview.detail(row))
    say()
    show_table(["Result", "Model", "Scan"], (cells for row in rows for cells in _lines(row)))
    say()
    say((overview.summary(rows), "bold"))
    if any(row.report for row in rows):
        say("`loopscan report SCAN` shows a scan, and what to do next.")


def _lines(row: Row) -> Iterator[Sequence[str | tuple[str, str]]]:
    yield (
        badge(overview.word(row)),
        f"{row.name} ({row.store})",
        row.report.scan_id if row.report else "-",
    )
    for copy in row.copies:
        yield "", (f"= {copy}", "dim"), ""
