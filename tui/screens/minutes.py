"""Ask how long a scan may take."""

import re

import msgspec
from textual.app import ComposeResult
from textual.widgets import Static

from scanner.records.settings import Settings
from tui.screens.dialogs import Dialog
from tui.widgets.field import Field
from tui.widgets.text import CAUTION, MUTED, text

NO_LIMIT = 0.0
_MEANING = (
    "The most telling checks come first, and the verdict says what was left out. Leave it empty"
    " for no limit."
)


class MinutesDialog(Dialog[float | None]):
    AUTO_FOCUS = "Field"

    def __init__(self, minutes: float | None) -> None:
        super().__init__()
        given = f"{minutes:g}" if minutes else ""
        self._field = Field("Minutes for each model", "Such as 5, or 0.5", given, id="minutes")
        self._remark = Static(text(_MEANING, MUTED))

    def compose(self) -> ComposeResult:
        with self.frame("How much time do you have?", ("enter", "set"), ("esc", "cancel")):
            yield self._field
            yield self._remark

    def on_mount(self) -> None:
        self._field.select_all()

    def on_input_submitted(self) -> None:
        if not (typed := self._field.value.strip()):
            self.dismiss(NO_LIMIT)
            return
        try:
            number = float(re.sub(r"(?i)m(in(ute)?s?)?$", "", typed).replace(",", "."))
            self.dismiss(msgspec.convert({"minutes": number}, Settings).minutes)
        except (ValueError, msgspec.ValidationError):
            self._remark.update(text("! Give a number of minutes above 0, such as 5.", CAUTION))
            self._field.select_all()
