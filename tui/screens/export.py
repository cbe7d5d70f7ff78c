"""Save a report in a file, or copy it to paste into a model's discussion page."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath

from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from convert.errors import UserError
from scanner.report import formats
from scanner.report.documents import Document
from scanner.report.model import Report
from tui.screens.base import attempt_in_turn
from tui.screens.dialogs import Confirm, Form
from tui.widgets.field import Field
from tui.widgets.text import CAUTION, MUTED, line, text

# By extension. None stands for the clipboard.
Uses = Mapping[str | None, tuple[str, str]]

USES: Uses = {
    "html": ("HTML", "One page to read, send or print"),
    "md": ("Markdown", "For a model's discussion page"),
    "json": ("JSON", "For programs, and for others to replay"),
    "csv": ("CSV", "Every prompt and reply, for a spreadsheet"),
    None: ("Clipboard", "The Markdown, ready to paste"),
    "sarif": ("SARIF", "For a security dashboard"),
}
# Leaves room for the rest of the name on any file system.
_LONGEST_NAME = 60


class ExportDialog(Form[None, str | None]):
    def __init__(
        self, stem: str, uses: Uses, write: Callable[[str], None], markdown: Callable[[], str] = str
    ) -> None:
        super().__init__(uses)
        self._stem, self._write, self._markdown = stem, write, markdown
        self._path = Field("File", value=f"{stem}.html", id="path")
        self._remark = Static(text("A report holds no access token and no home folder.", MUTED))

    @classmethod
    def of(cls, report: Report) -> "ExportDialog":
        name = PurePath(report.model.source).name.removesuffix(".gguf")[:_LONGEST_NAME]
        stem = re.sub(r"[^\w.]+", "-", f"loopscan-{name}-{report.scan_id}")
        return cls(
            stem, USES, partial(formats.write, report), partial(formats.render, report, "md")
        )

    @classmethod
    def of_document(cls, stem: str, document: Document) -> "ExportDialog":
        uses: Uses = {format: USES[format] for format in formats.OF_DOCUMENTS}
        return cls(stem, uses, partial(formats.write_document, document))

    def compose(self) -> ComposeResult:
        with self.frame(
            "Export the report", ("↑↓", "format"), ("enter", "save"), ("esc", "cancel")
        ):
            yield self.choices
            yield self._path
            yield self._remark

    def on_mount(self) -> None:
        self._path.select_all()

    def on_moved(self) -> None:
        format = self.choices.current
        self._path.set_class(format is None, "-unused")
        if format:
            stem, _ = self._typed()
            self._path.value = f"{stem or self._stem}.{format}"
            if stem in ("", self._stem):
                self._path.select_all()
            else:
                self._path.action_end()

    @work(exclusive=True)
    async def on_input_submitted(self) -> None:
        if self.choices.current is None:
            await self._copy()
            return
        path = self._target()
        if os.path.isfile(path):  # noqa: PTH113
            replacing = Confirm("Replace this file?", f"{path} exists already.", "replace")
            if not await self.app.push_screen_wait(replacing):
                return
        await self._save(path)

    def _typed(self) -> tuple[str, str | None]:
        """The name and its format. The end of a name such as qwen2.5 is no format."""
        stem, dot, end = self._path.path.rpartition(".")
        format = {"htm": "html", "markdown": "md"}.get(end.lower(), end.lower())
        return (stem, format) if dot and format in USES else (self._path.path, None)

    def _target(self) -> str:
        # Unlike Path's methods, these raise nothing for an unknown ~user or an overlong name.
        path = os.path.abspath(os.path.expanduser(self._path.path))  # noqa: PTH100, PTH111
        if os.path.isdir(path) or self._path.path.endswith(("/", os.sep)):  # noqa: PTH112
            return f"{PurePath(path, self._stem)}.{self.choices.current}"
        return path if self._typed()[1] else f"{path}.{self.choices.current}"

    async def _copy(self) -> None:
        markdown = await attempt_in_turn(self, self._markdown)
        if isinstance(markdown, UserError):
            self._remark.update(line(f"! {markdown}", CAUTION))
        else:
            self.app.copy_to_clipboard(markdown)
            self.dismiss()

    async def _save(self, path: str) -> None:
        if error := await attempt_in_turn(self, lambda: self._write(path)):
            self._remark.update(line(f"! {error}", CAUTION))
        else:
            self.app.notify(f"Saved {path}", timeout=10)
            self.dismiss()
