"""Every model on the disk, scanned in turn, in one table."""

import threading
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import Stopped, UserError
from convert.model import Watcher
from scanner.history import listing
from scanner.records.settings import Settings
from scanner.report import formats, overview
from tui.config import Config
from tui.folders import remembered
from tui.job import Job
from tui.queue import ScanQueue
from tui.screens.base import Open, Place, Start, attempt, attempt_in_turn
from tui.screens.export import USES, ExportDialog, Uses
from tui.sweep import Line, Sweep
from tui.widgets.badges import badge
from tui.widgets.bar import Bar
from tui.widgets.keys import Keys
from tui.widgets.layout import BLANK, Part, paragraph
from tui.widgets.listing import Listing
from tui.widgets.page import Page
from tui.widgets.status import progress_lines, title_line
from tui.widgets.text import MUTED, columns, line, text

if TYPE_CHECKING:
    from tui.disk import Entry

_SIGNS = {"not scanned": "failed", "accepted": "habit", "not a chat model": "not-run"}
# From this width, the store fits beside a long name.
_ROOMY = 100


class Everything(Place):
    AUTO_FOCUS = "Listing"
    GUIDE: ClassVar[dict[str, str]] = {
        "All models": "Each model in your folder, or in the stores of Hugging Face, Ollama, LM"
        " Studio, Jan and llama.cpp, is scanned, the quickest first. Nothing is downloaded, and a"
        " model that fails does not stop the others.",
        "Earlier scans": "A model keeps its verdict, and is not scanned again, if its file and the"
        " settings are the same as in a finished scan. So you can stop, and go on another day.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", tooltip="Open this model's scan"),
        Binding("s", "stop", "Stop", tooltip="Stop them all; you can go on later"),
        Binding("R", "again", "Go on", tooltip="Scan the models that have no finished scan"),
        Binding("e", "export", "Export", tooltip="Save one page for all of them"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the table"),
        Binding("h", "app.history", "History", show=False, tooltip="Open earlier scans"),
        Binding("escape", "dismiss", "Back", tooltip="Go back; the scans go on"),
    ]

    def __init__(
        self, config: Config, queue: ScanQueue, settings: Settings, folder: Path | None = None
    ) -> None:
        super().__init__(config, queue)
        self._settings, self._folders = settings, [folder] if folder else []
        self._subject = f"All models in {folder}" if folder else "All models on this machine"
        self._list = Listing("Models", _row, key=lambda each: each.number, id="everything")
        self._page = Page(id="detail")
        self._left = threading.Event()

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [title_line(width, self._subject)], id="title")
        yield Bar(self._status, id="progress")
        yield self._list
        yield self._page
        yield Keys()

    def on_mount(self) -> None:
        if not self._under_way:
            self.action_again()
        elif self._folders:
            self.notify("These scans are under way. Wait for them, or stop them and press R.")

    def on_unmount(self) -> None:
        self._left.set()

    def queue_changed(self) -> None:
        sweep = self.queue.sweep
        self._list.show(sweep.lines() if sweep else (), "No models were found." if sweep else "")
        if not self._list.touched:
            running = (n for n, each in enumerate(self._list.items) if each.job)
            self._list.point_at(next(running, 0))
        self.on_moved()
        super().queue_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chosen, lines = self._list.current, self._list.items
        allowed = {
            "open": chosen and (chosen.job or chosen.row.report),
            "stop": self._under_way or self.queue.sweep is None,
            "again": not self._under_way and any(each.row.code for each in lines),
            "export": lines and not self._under_way,
            "copy": lines,
        }
        return bool(allowed.get(action, True))

    def on_moved(self) -> None:
        chosen = self._list.current
        self._page.entitle(chosen.row.name if chosen else "")
        self._page.show(_details(chosen) if chosen else [])
        self._page.keep_in_view(0)
        self.refresh_bindings()

    @work(exclusive=True, group="survey")
    async def action_again(self) -> None:
        self.queue.sweep = None
        self.queue_changed()
        entries = await attempt(self._survey)
        if isinstance(entries, UserError):
            await self.dismiss()
            self.complain(entries)
            return
        self.queue.sweep = Sweep(entries)
        self.post_message(Start(*self.queue.sweep.jobs, show=False))

    def action_stop(self) -> None:
        if self.queue.sweep is None:
            self.dismiss()
            return
        for job in self.queue.sweep.jobs:
            self.queue.stop(job)
        self.queue_changed()

    @work
    async def action_open(self) -> None:
        if (chosen := self._list.current) and chosen.job:
            self.post_message(Open(chosen.job))
        elif chosen and chosen.row.report:
            load = partial(listing.load_report, chosen.row.report.scan_id)  # with today's marks
            if isinstance(report := await attempt_in_turn(self, load), UserError):
                self.complain(report)
            else:
                self.post_message(Open(Job.of(report)))

    def action_export(self) -> None:
        write = partial(formats.write_all, [each.row for each in self._list.items])
        uses: Uses = {format: USES[format] for format in ("html", "sarif")}
        self.app.push_screen(ExportDialog(f"loopscan-all-models-{date.today()}", uses, write))

    def action_copy(self) -> None:
        rows = (each.row for each in self._list.items)
        self.app.copy_to_clipboard(
            "\n".join(f"{overview.word(r)}\t{line(r.name).plain}" for r in rows)
        )

    @property
    def _under_way(self) -> bool:
        return self.queue.sweep is not None and not self.queue.sweep.is_over

    def _survey(self) -> list["Entry"]:
        from tui.disk import survey  # it brings in the converter and every probe

        def check() -> None:
            if self._left.is_set():
                raise Stopped

        return survey(
            self.config,
            self._settings,
            self._folders,
            Watcher(check=check),
            [Path(), *remembered()],
        )

    def _status(self, width: int) -> list[Content]:
        if self.queue.sweep is None:
            return [text("Looking for models, and for earlier scans of them…", MUTED)]
        if self._under_way and (job := self.queue.upcoming):
            return progress_lines(job, width)
        rows = [each.row for each in self._list.items]
        return text(overview.summary(rows), "bold").wrap(max(width, 1)) if rows else []


def _row(each: Line, width: int) -> Content:
    row = each.row
    word = overview.word(row)
    standing = badge(_SIGNS.get(word, word), word.replace("-", " "))
    standing = badge("narrowed") if overview.narrowing(row) else standing
    if word == "not scanned" and not row.problem:
        standing = badge("waiting", word)
    return columns(
        width,
        (badge(each.job.state) if each.job else standing, 18),
        (line(row.name), None),
        (line(row.store, MUTED), 12 if width >= _ROOMY else 0),
        (text("earlier scan" if row.stored else "", MUTED), 12),
    )


def _details(each: Line) -> list[Part]:
    row = each.row
    if each.job:
        said = "It waits for its turn." if each.job.state == "waiting" else "Enter shows its scan."
    elif row.chat and not (row.report or row.problem):
        said = "Not scanned yet. R goes on."
    else:
        said = overview.detail(row)
    copies = f" The same file is also {', '.join(row.copies)}." if row.copies else ""
    return [paragraph(said), BLANK, paragraph(f"Found in: {row.store}.{copies}", MUTED)]
