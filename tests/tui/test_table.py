"""Tables in a terminal of any width."""

import io
import re

import pytest
from rich.console import Console

from tui.plain import table

ROW = ["20261231-212751-2058", "nothing-found", "standard", "yes", "acme/tiny", "narrowed " * 9]


@pytest.mark.parametrize("width", [40, 60, 80, 100, 200])
def test_no_cell_is_cut(width, monkeypatch):
    screen = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
    monkeypatch.setattr(table, "out", screen)
    monkeypatch.setattr(table, "show", screen.print)
    table.show_table(["Scan", "Verdict", "Profile", "Finished", "Model", "Note"], [ROW])
    shown = screen.file.getvalue()
    assert all(cell in shown for cell in ROW[:-1]), shown
    assert len(re.findall("narrowed", shown)) == 9
