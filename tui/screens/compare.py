"""Two scans side by side."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from scanner.report import compare
from scanner.report.model import Report
from scanner.report.redact import shareable
from tui.screens.base import Place
from tui.screens.export import ExportDialog
from tui.widgets.bar import Bar
from tui.widgets.drawing import drawn
from tui.widgets.keys import Keys
from tui.widgets.page import Page
from tui.widgets.status import title_line


class Compare(Place):
    GUIDE: ClassVar[dict[str, str]] = {
        "Comparing": "What only one scan has comes first. Where the settings differ, a difference"
        " between the scans may not be the model's doing.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "export", "Export", tooltip="Save the comparison"),
        Binding("y", "copy", "Copy", tooltip="Copy the comparison"),
        Binding("escape", "dismiss", "Back", tooltip="Go back to the history"),
    ]

    def __init__(self, over: Place, a: Report, b: Report) -> None:
        super().__init__(over.config, over.queue)
        self._document = compare.document(shareable(a), shareable(b))
        self._page = Page(self._document.title, drawn(self._document.blocks, unfolded=True))

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [title_line(width, "Compare")], id="title")
        yield self._page
        yield Keys()

    def action_export(self) -> None:
        self.app.push_screen(ExportDialog.of_document("loopscan-comparison", self._document))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._page.text)
