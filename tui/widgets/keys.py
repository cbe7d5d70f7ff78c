"""The footer: the keys that work now.

Textual's own builds a widget for each key whenever they change, which takes longer than all else
that a key does.
"""

from textual.content import Content

from tui.widgets.bar import Bar
from tui.widgets.text import hints, spread

_PALETTE = hints(("^p", "Commands"))


class Keys(Bar):
    def __init__(self) -> None:
        super().__init__(self._keys_line)
        self._shown: list[tuple[str, str]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._read_keys())
        self._read_keys()

    def _read_keys(self) -> None:
        shown: dict[str, tuple[str, str]] = {}
        for active in self.screen.active_bindings.values():
            if (binding := active.binding).show:
                key = self.app.get_key_display(binding)
                shown.setdefault(binding.action, (key, binding.description))
        self._shown = list(shown.values())
        self.redraw()

    def _keys_line(self, width: int) -> list[Content]:
        """With less room the keys close up, and the palette's goes."""
        for gap in (3, 2):
            keys = hints(*self._shown, gap=gap)
            if keys.cell_length + gap + _PALETTE.cell_length <= width:
                return [spread(width, keys, _PALETTE)]
        return [keys if keys.cell_length <= width else hints(*self._shown, gap=1)]
