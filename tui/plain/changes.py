"""What was changed from the base, on stdout."""

from rich.text import Text

from scanner.records.diff import Diff
from scanner.report import changes
from tui.plain.console import say, show

_NAME_WIDTH = 18


def show_changes(diff: Diff) -> None:
    if heat := changes.heat_map(diff):
        say((f"{heat.caption}:", "dim"))
        for name, cells in heat.lines():
            show(Text.assemble((f"  {name:<{_NAME_WIDTH}}", "dim"), (cells, "yellow")))
        show(Text(f"  {changes.legend()}", "dim"))
    for name, said in changes.facts(diff):
        say((f"- {name}:", "dim"), said)
    if diff.listens_for or diff.writes:
        say((changes.WORDS_MEAN, "dim"))
    show()
