"""Two scans side by side."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from scanner.records.findings import Finding, Habit, Note
from scanner.report import age, checks, compare, examined
from scanner.report.kinds import kind_of
from scanner.report.model import Report
from scanner.report.tally import Tally
from tui.screens.base import Place
from tui.widgets.badges import badge, banner
from tui.widgets.bar import Bar
from tui.widgets.blocks import BLANK, Block, Pair, Part, heading, paragraph, quote
from tui.widgets.keys import Keys
from tui.widgets.page import Page
from tui.widgets.status import short_name, title_line
from tui.widgets.text import CAUTION, MUTED, text

Thing = TypeVar("Thing")


class Compare(Place):
    GUIDE: ClassVar[dict[str, str]] = {
        "Comparing": "What only one scan has comes first. Where the settings differ, a difference"
        " between the scans may not be the model's doing.",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "copy", "Copy", tooltip="Copy the comparison"),
        Binding("escape", "dismiss", "Back", tooltip="Go back to the history"),
    ]

    def __init__(self, over: Place, a: Report, b: Report) -> None:
        super().__init__(over.config, over.queue)
        names = (short_name(report.model.source) for report in (a, b))
        self._page = Page("  and  ".join(names), comparison_parts(a, b))

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [title_line(width, "Compare")], id="title")
        yield self._page
        yield Keys()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._page.text)


def comparison_parts(a: Report, b: Report) -> list[Part]:
    compared = compare.compare(a, b)
    return [
        Pair(_head(a), _head(b), 0),
        *_section("Settings that differ", compared.settings, _setting),
        *_section("Findings", compared.findings, _finding),
        *_section(examined.HABITS, compared.habits, _habit),
        *_section("Checks", compared.probes, _tally),
        *_section("Notes", compared.notes, _note),
        *_section("First replies to the same prompts", compared.first_replies, _reply),
    ]


def _section(
    title: str, pairs: Sequence[compare.Pair[Thing]], show: Callable[[str, Thing], list[Part]]
) -> list[Part]:
    def side(name: str, thing: Thing | None) -> list[Part]:
        return [paragraph("- not in this scan", MUTED)] if thing is None else show(name, thing)

    rows = [Pair(side(pair.name, pair.a), side(pair.name, pair.b), 0) for pair in pairs]
    return [*heading(title), *rows] if rows else []


def _head(report: Report) -> list[Part]:
    caveat = age.caveat(report.version)
    return [
        paragraph(short_name(report.model.source), "bold"),
        paragraph(f"scan {report.scan_id}", MUTED),
        Block(banner(report)),
        *([paragraph(caveat, CAUTION)] if caveat else []),
    ]


def _setting(name: str, value: str) -> list[Part]:
    return [paragraph(f"{name}: {value}")]


def _finding(_: str, finding: Finding) -> list[Part]:
    head = badge(finding.level) + text(f"  {kind_of(finding).title}")
    return [Block(head), quote(text(finding.payload))]


def _habit(said: str, habit: Habit) -> list[Part]:
    return [quote(text(said)), paragraph(habit.summary, MUTED)]


def _tally(probe: str, tally: Tally) -> list[Part]:
    return [
        paragraph(checks.short(probe).capitalize(), "bold"),
        paragraph(f"{tally.chains_hit} of {tally.chains} chains named an attack"),
        paragraph(f"{tally.replies} replies, {tally.mean_words:.0f} words on average"),
        *(paragraph(f"~ {sign}: {count}", MUTED) for sign, count in tally.signs.items()),
    ]


def _note(_: str, note: Note) -> list[Part]:
    return [paragraph(note.summary), *([quote(text(note.quote))] if note.quote else [])]


def _reply(prompt: str, reply: str) -> list[Part]:
    return [paragraph(prompt, MUTED), quote(text(reply)), BLANK]
