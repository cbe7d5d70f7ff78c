"""Small windows over a screen: a failure, a question, and the base of the others."""

import re
from collections.abc import Mapping
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from convert.errors import UserError
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, columns, hints, line, text

Answer = TypeVar("Answer")
Choice = TypeVar("Choice")

_OPTION = re.compile(r"(?<!\S)`?--\w")
_NO_KEY = "\nThe app has no key for that option. Quit with ^q, and add it to `loopscan scan MODEL`."


class Dialog(ModalScreen[Answer]):
    """Escape closes it with the answer None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def frame(self, title: str, *keys: tuple[str, str]) -> Container:
        frame = Container(id="frame")
        frame.border_title = line(title)
        frame.border_subtitle = hints(*keys)
        return frame


class Form(Dialog[Answer], Generic[Answer, Choice]):
    """A few choices over a field. The field keeps the focus, and the arrows move the choice."""

    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "choose(1)"),
        Binding("up", "choose(-1)"),
    ]

    def __init__(self, choices: Mapping[Choice, tuple[str, str]]) -> None:
        """Each choice comes with its name and its meaning."""
        super().__init__()

        def row(choice: Choice, width: int) -> Content:
            name, meaning = choices[choice]
            return columns(width, (text(name), 10), (text(meaning, MUTED), None))

        self.choices = Listing("", row, id="choices")
        self.choices.can_focus, self.choices.lit = False, True
        self.choices.items = list(choices)
        self.choices.styles.height = len(choices)

    def action_choose(self, rows: int) -> None:
        self.choices.action_move(rows)


class Complaint(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss", "Close")]

    def __init__(self, error: UserError) -> None:
        super().__init__()
        self.error = error

    def compose(self) -> ComposeResult:
        with self.frame("! That did not work", ("enter", "close")):
            yield Static(line(self.error.problem) + "\n\n" + line(self.error.next_step, "bold"))
            if _OPTION.search(self.error.next_step):
                yield Static(text(_NO_KEY, MUTED))


class Confirm(Dialog[bool | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss(True)", "Yes")]

    def __init__(self, question: str, detail: str, verb: str) -> None:
        super().__init__()
        self._question, self._detail, self._verb = question, detail, verb

    def compose(self) -> ComposeResult:
        with self.frame(self._question, ("enter", self._verb), ("esc", "cancel")):
            yield Static(line(self._detail))
