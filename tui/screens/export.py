"""Save a report in a file, or copy it to paste into a model's discussion page."""

import os
from pathlib import PurePath

from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from convert.errors import UserError
from scanner.report import formats
from scanner.report.model import Report
from tui.screens.base import attempt
from tui.screens.dialogs import Confirm, Form
from tui.widgets.field import Field
from tui.widgets.text import CAUTION, MUTED, line, text

# None stands for the clipboard.
_USES: dict[formats.Format | None, tuple[str, str]] = {
    "html": ("HTML", "One page to read, send or print"),
    "md": ("Markdown", "For a model's discussion page"),
    "json": ("JSON", "For programs, and for others to replay"),
    "csv": ("CSV", "Every exchange, for a spreadsheet"),
    None: ("Clipboard", "The Markdown, ready to paste"),
}


class ExportDialog(Form[None, formats.Format | None]):
    def __init__(self, report: Report) -> None:
        super().__init__(_USES)
        self._report = report
        self._path = Field("File", value=f"loopscan-{report.scan_id}.html", id="path")
        self._remark = Static(text("A report holds no token and no home folder.", MUTED))

    def compose(self) -> ComposeResult:
        with self.frame(
            "Export the report", ("↑↓", "format"), ("enter", "save"), ("esc", "cancel")
        ):
            yield self.choices
            yield self._path
            yield self._remark

    def on_moved(self) -> None:
        format, typed = self.choices.current, self._path.value
        self._path.set_class(format is None, "-unused")
        if format:
            self._path.value = f"{typed.removesuffix(PurePath(typed).suffix)}.{format}"
            self._path.action_end()

    @work(exclusive=True)
    async def on_input_submitted(self) -> None:
        if self.choices.current is None:
            await self._copy()
        else:
            # Unlike Path's methods, these raise nothing for an unknown ~user or an overlong name.
            path = os.path.abspath(os.path.expanduser(self._path.value.strip()))  # noqa: PTH100, PTH111
            if os.path.isfile(path):  # noqa: PTH113
                replacing = Confirm("Replace this file?", f"{path} exists already.", "replace")
                if not await self.app.push_screen_wait(replacing):
                    return
            await self._save(path)

    async def _copy(self) -> None:
        markdown = await attempt(lambda: formats.render(self._report, "md"))
        if isinstance(markdown, UserError):
            self._remark.update(line(f"! {markdown}", CAUTION))
        else:
            self.app.copy_to_clipboard(markdown)
            self.dismiss()

    async def _save(self, path: str) -> None:
        if error := await attempt(lambda: formats.write(self._report, path)):
            self._remark.update(line(f"! {error}", CAUTION))
        else:
            self.app.notify(f"Saved {path}", timeout=10)
            self.dismiss()
