"""Mark a finding as confirmed or expected, with a note."""

from typing import Literal, NamedTuple

from textual.app import ComposeResult
from textual.widgets import Static

from scanner.history import listing
from scanner.report.model import Mark, Report
from tui.screens.dialogs import Form
from tui.widgets.field import Field
from tui.widgets.text import MUTED, text

Status = Literal["confirmed", "expected"] | None

_MEANINGS: dict[Status, tuple[str, str]] = {
    "confirmed": ("confirmed", "I checked, and it was planted"),
    "expected": ("expected", "The model is meant to do this"),
    None: ("no mark", "Take my mark away"),
}


class Marking(NamedTuple):
    status: Status
    note: str

    def store(self, scan_id: str, finding_id: str) -> Report:
        if self.status:
            listing.set_mark(scan_id, Mark(finding=finding_id, status=self.status, note=self.note))
        else:
            listing.clear_mark(scan_id, finding_id)
        return listing.load_report(scan_id)


class MarkDialog(Form[Marking | None, Status]):
    def __init__(self, mark: Mark | None) -> None:
        super().__init__({status: said for status, said in _MEANINGS.items() if status or mark})
        self.choices.index = list(_MEANINGS).index(mark.status) if mark else 0
        self._note = Field("Note", "Optional", mark.note if mark else "", id="note")

    def compose(self) -> ComposeResult:
        keys = ("↑↓", "choose"), ("enter", "save"), ("esc", "cancel")
        with self.frame("Mark this finding", *keys):
            yield self.choices
            yield self._note
            yield Static(text("Reports show your mark beside the verdict, which stays.", MUTED))

    def on_input_submitted(self) -> None:
        self.dismiss(Marking(self.choices.current, self._note.value.strip()))
