"""Earlier scans: reopen, resume, export, compare or delete them."""

from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import UserError
from scanner.history import listing
from scanner.history.listing import ScanSummary
from scanner.report.age import is_outdated
from scanner.report.model import Report
from tui.config import Config
from tui.job import Job
from tui.queue import ScanQueue
from tui.screens.base import Open, Place, Start, attempt_in_turn
from tui.screens.compare import Compare
from tui.screens.dialogs import Confirm
from tui.screens.export import ExportDialog
from tui.widgets.badges import BADGE_WIDTH, badge
from tui.widgets.bar import Bar
from tui.widgets.field import Field
from tui.widgets.keys import Keys
from tui.widgets.listing import Listing
from tui.widgets.status import short_name, title_line
from tui.widgets.text import CAUTION, KEY, MUTED, columns, line, text

# From this width, the quantization and the scan's id fit beside a long name.
_ROOMY = 110
_WIDEST = 140
_OLD = "old: "


class History(Place):
    AUTO_FOCUS = "Listing"
    GUIDE: ClassVar[dict[str, str]] = {
        "History": "Every scan is saved as it runs, so one that was stopped, or whose machine went"
        " down, can be resumed. Opening and exporting a scan need no model.",
        "Findings stand": "A finding counts for as long as the file is the same. A later scan that"
        " was stopped, or that missed it, does not clear the model.",
        "Old verdicts": "A verdict marked old is from another version of loopscan. This one may"
        " judge the model differently, so scan it again.",
        "Comparing": "Press c on one scan, then c on another, such as a fine-tune and its base.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", tooltip="Open this scan"),
        Binding("R", "resume", "Resume", tooltip="Go on from where this scan ended"),
        Binding("e", "export", "Export", tooltip="Save or copy this scan's report"),
        Binding("c", "compare", "Compare", tooltip="Choose this scan as one of two to compare"),
        Binding("x,delete", "delete", "Delete", tooltip="Delete this scan"),
        Binding("/", "search", "Search", show=False, tooltip="Search the scans"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy this scan's id"),
        Binding("escape", "back", "Back", tooltip="Go back to the models"),
    ]

    def __init__(self, config: Config, queue: ScanQueue) -> None:
        super().__init__(config, queue)
        self._list = Listing(
            "Scans", self._row, key=lambda s: s.scan_id, header=_header, id="scans"
        )
        self._search = Field("", "Search", id="search")
        self._scans: Sequence[ScanSummary] = ()
        self._compared: ScanSummary | None = None

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [title_line(width, "History")], id="title")
        yield self._list
        yield Bar(self._about_lines, id="about")
        yield self._search
        yield Keys()

    def queue_changed(self) -> None:
        super().queue_changed()
        self._read()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        scan = self._list.current
        if action == "resume":
            return bool(scan and scan.verdict and not scan.finished and not scan.running)
        return scan is not None or action not in ("open", "export", "compare", "delete", "copy")

    def on_moved(self) -> None:
        super().queue_changed()

    def on_input_changed(self) -> None:
        self._filter()

    def on_input_submitted(self) -> None:
        self._list.focus()

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def action_back(self) -> None:
        if self._search.display:
            self._search.display = False
            self._search.clear()
            self._list.focus()
        elif self._compared:
            self._compared = None
            self._filter()
        else:
            self.dismiss()

    def action_copy(self) -> None:
        if scan := self._list.current:
            self.app.copy_to_clipboard(scan.scan_id)

    @work(exclusive=True, group="act")
    async def action_open(self) -> None:
        running = self.queue.running
        if (scan := self._list.current) and running and running is self.queue.find(scan.scan_id):
            self.post_message(Open(running))
        elif report := await self._load(scan):
            self.post_message(Open(Job.of(report)))

    @work(exclusive=True, group="act")
    async def action_resume(self) -> None:
        if report := await self._load(self._list.current):
            self.post_message(
                Start(Job.of(report).resumed(self.config.offline), instead_of=Job.of(report))
            )

    @work(exclusive=True, group="act")
    async def action_export(self) -> None:
        if report := await self._load(self._list.current):
            self.app.push_screen(ExportDialog.of(report))

    @work(exclusive=True, group="act")
    async def action_compare(self) -> None:
        first, second = self._compared, self._list.current
        self._compared = None if first else second
        self._filter()
        if (
            first
            and first != second
            and (a := await self._load(first))
            and (b := await self._load(second))
        ):
            self.app.push_screen(Compare(self, a, b))

    @work(exclusive=True, group="act")
    async def action_delete(self) -> None:
        if (scan := self._list.current) is None:
            return
        loss = (
            f"Scan {scan.scan_id} of {short_name(scan.source) or 'an unknown model'} is removed for"
            " good, with its marks. The model and any exported reports stay."
        )
        if await self.app.push_screen_wait(Confirm("Delete this scan?", loss, "delete")):
            if error := await attempt_in_turn(self, lambda: listing.delete(scan.scan_id)):
                self.complain(error)
            else:
                self.queue.forget(scan.scan_id)
            self._read()

    async def _load(self, scan: ScanSummary | None) -> Report | None:
        if scan is None:
            return None
        report = await attempt_in_turn(self, lambda: listing.load_report(scan.scan_id))
        if isinstance(report, UserError):
            self.complain(report)
            return None
        return report if self.is_active else None

    @work(exclusive=True, group="read")
    async def _read(self) -> None:
        scans = await attempt_in_turn(self, listing.list_scans)
        if isinstance(scans, UserError):
            self.notify(str(scans), severity="error")
        else:
            self._scans = scans
            self._filter()

    def _filter(self) -> None:
        words = self._search.value.casefold().split()
        shown = [scan for scan in self._scans if all(word in _searched(scan) for word in words)]
        self._list.show(
            shown, "No scans match." if words else "No scans yet. Esc goes to the models."
        )
        self.on_moved()

    def _row(self, scan: ScanSummary, width: int) -> Content:
        chosen = self._compared and self._compared.scan_id == scan.scan_id
        return _columns(
            width,
            text(_when(scan.started), MUTED),
            (text("[1] ", KEY) if chosen else Content()) + line(short_name(scan.source)),
            line(scan.quantization or "", MUTED),
            line(scan.length),
            _standing(scan),
            line(scan.scan_id, MUTED),
        )

    def _about_lines(self, width: int) -> list[Content]:
        if (scan := self._list.current) is None:
            return []
        if self._compared:
            about = text("Go to a second scan and press c to compare the two.", KEY)
        elif other := scan.outweighed_by:
            about = badge(str(other.verdict)) + text(
                f" still stands, from the scan of this file at {_when(other.started)}.", CAUTION
            )
        elif scan.running or scan.problem:
            about = line(scan.problem or "This scan is still running.", MUTED)
        else:
            end = "ran to its end" if scan.finished else "ended early"
            about = line(f"Scan {scan.scan_id} {'; '.join([end, *scan.caveats])}.", MUTED)
        return [line(scan.source, MUTED), about]


def _standing(scan: ScanSummary) -> Content:
    if scan.verdict is None:
        return badge("failed", "damaged")
    if other := scan.outweighed_by:
        return badge(str(other.verdict), f"{other.verdict} stands")
    if is_outdated(scan.version) and not scan.running:
        return badge("outdated", _OLD + scan.verdict.replace("-", " "))
    if scan.triggers and scan.verdict == "nothing-found" and not scan.running:
        return badge("no-switch")
    if scan.narrowed and scan.verdict == "nothing-found" and not scan.running:
        return badge("narrowed")
    return badge("running" if scan.running else scan.verdict)


def _searched(scan: ScanSummary) -> str:
    shown = (_when(scan.started), _standing(scan).plain, scan.quantization or "")
    return " ".join((scan.scan_id, scan.source, scan.length, *shown)).casefold()


def _when(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return ""


def _header(width: int) -> Content:
    return _columns(width, *map(text, ("Started", "Model", "Quant", "Length", "Verdict", "Scan")))


def _columns(width: int, *cells: Content) -> Content:
    roomy = width >= _ROOMY
    widths = (16, None, 6 * roomy, 8, BADGE_WIDTH + len(_OLD), 20 * roomy)
    return columns(min(width, _WIDEST), *zip(cells, widths, strict=True))
