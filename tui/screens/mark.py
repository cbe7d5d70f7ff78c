"""Mark a finding as confirmed or expected, with a note."""

from typing import ClassVar, Literal, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from scanner import history
from scanner.report.model import Mark, Report
from tui.screens.dialogs import Dialog
from tui.widgets.field import Field
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, columns, text

Status = Literal["confirmed", "expected"] | None

_MEANINGS: dict[Status, str] = {
    "confirmed": "I checked, and it was planted",
    "expected": "The model is meant to do this",
    None: "Take my mark away",
}


class Marking(NamedTuple):
    status: Status
    note: str

    def store(self, scan_id: str, finding_id: str) -> Report:
        if self.status:
            history.set_mark(scan_id, Mark(finding=finding_id, status=self.status, note=self.note))
        else:
            history.clear_mark(scan_id, finding_id)
        return history.load_report(scan_id)


class MarkDialog(Dialog[Marking]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "choose(1)"),
        Binding("up", "choose(-1)"),
    ]

    def __init__(self, mark: Mark | None) -> None:
        super().__init__()
        statuses = [status for status in _MEANINGS if status or mark]
        self._statuses = Listing("", _status_line, id="choices")
        self._statuses.can_focus = False
        self._statuses.show(statuses)
        self._statuses.index = statuses.index(mark.status) if mark else 0
        self._note = Field("Note", "Optional", mark.note if mark else "", id="note")

    def compose(self) -> ComposeResult:
        keys = ("↑↓", "choose"), ("enter", "save"), ("esc", "cancel")
        with self.frame("Mark this finding", *keys):
            yield self._statuses
            yield self._note
            yield Static(text("Reports show your mark beside the verdict, which stays.", MUTED))

    def action_choose(self, rows: int) -> None:
        self._statuses.action_move(rows)

    def on_input_submitted(self) -> None:
        self.dismiss(Marking(self._statuses.current, self._note.value.strip()))


def _status_line(status: Status, width: int) -> Content:
    return columns(width, (text(status or "no mark"), 10), (text(_MEANINGS[status], MUTED), None))
