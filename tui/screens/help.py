"""Help for the screen in view: its keys, then what it shows."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.screen import Screen
from textual.widgets import Input

from tui.screens.base import Place
from tui.screens.dialogs import Dialog
from tui.widgets.layout import Paragraph, Part, heading, paragraph
from tui.widgets.page import Page
from tui.widgets.text import KEY, fit, text

_KEY_WIDTH = 14


def described_keys(screen: Screen[Any]) -> list[list[ActiveBinding]]:
    """The keys that work now, grouped by action. Those with no tooltip are Textual's own."""
    actions: dict[str, list[ActiveBinding]] = {}
    for active in screen.active_bindings.values():
        if active.tooltip and not isinstance(active.node, Input):
            actions.setdefault(active.binding.action, []).append(active)
    return list(actions.values())


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "dismiss", "Close")]

    def __init__(self, place: Place) -> None:
        super().__init__()
        self._parts: list[Part] = heading("Keys")[1:]
        for same in described_keys(place):
            keys = " ".join(place.app.get_key_display(active.binding) for active in same)
            self._parts.append(_key(keys, same[0].tooltip))
        self._parts += [
            _key("j k g G", "In any list or text: down, up, first, last. The arrows work too"),
            _key("tab", "Go to the next pane"),
            _key("^p", "Find any command by name (^ means Ctrl)"),
        ]
        for title, words in place.GUIDE.items():
            self._parts += [*heading(title), paragraph(words)]

    def compose(self) -> ComposeResult:
        with self.frame("Help", ("j k", "scroll"), ("esc", "close")):
            yield Page(parts=self._parts)


def _key(keys: str, does: str) -> Paragraph:
    return Paragraph(text(does), fit(text(keys, KEY), _KEY_WIDTH))
