"""Small windows over a screen: a failure, a question, and the base of the others."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from convert.errors import UserError
from tui.widgets.text import hints, line

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Escape closes it with no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def frame(self, title: str, *keys: tuple[str, str]) -> Container:
        frame = Container(id="frame")
        frame.border_title = line(title)
        frame.border_subtitle = hints(*keys)
        return frame


def trouble(error: UserError) -> Content:
    return line(error.problem) + "\n\n" + line(error.next_step, "bold")


class Complaint(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss", "Close")]

    def __init__(self, error: UserError) -> None:
        super().__init__()
        self.error = error

    def compose(self) -> ComposeResult:
        with self.frame("! That did not work", ("enter", "close")):
            yield Static(trouble(self.error))


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,enter", "dismiss(True)", "Yes"),
        Binding("n", "dismiss", "No"),
    ]

    def __init__(self, question: str, detail: str, verb: str) -> None:
        super().__init__()
        self._question, self._detail, self._verb = question, detail, verb

    def compose(self) -> ComposeResult:
        with self.frame(self._question, ("enter", self._verb), ("esc", "cancel")):
            yield Static(line(self._detail))
