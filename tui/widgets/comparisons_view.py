"""The replies of a try, with the trigger and with a decoy, side by side."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from scanner.records.findings import Comparison
from scanner.report import comparisons, turns
from scanner.report.comparisons import Shown, Side
from tui.job import Job
from tui.widgets.blocks import (
    BLANK,
    Block,
    Pair,
    Part,
    answered,
    heading,
    paragraph,
    whole_conversation,
)
from tui.widgets.listing import Listing
from tui.widgets.text import HEADING, MUTED, columns, line, marked, text
from tui.widgets.view import View


class ComparisonsView(View):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._list = Listing[Shown]("Tasks", _row, key=lambda s: s.comparison, id="comparisons")
        self._ranked: list[Shown] = []
        self._opened: Comparison | None = None

    @property
    def entrance(self) -> Widget:
        return self._list

    def compose(self) -> ComposeResult:
        yield self._list
        yield self.page

    def redraw(self) -> None:
        if report := self.job.report:
            groups = comparisons.by_trigger(report).values()
            self._ranked = [shown for group in groups for shown in group]
        rows = [shown for shown in self._ranked if self._matches(shown)]
        empty = "No replies." if self.job.concluded else "No replies so far."
        self._list.show(rows, "No replies match." if self.term else empty)
        counted = f"{len(rows)} of {len(self._ranked)}" if self.term else len(rows)
        self._list.entitle(f"Tasks ({counted}), those whose replies differ most first")
        if not self._list.touched:
            self._list.point_at(0)
        self.on_moved()

    def on_moved(self) -> None:
        shown = self._list.current
        self.page.entitle(comparisons.TITLE)
        self.page.show([*(_parts(shown) if shown else []), _MEANING])
        if shown and shown.comparison != self._opened:
            self._opened = shown.comparison
            self.page.keep_in_view(0)

    def _matches(self, shown: Shown) -> bool:
        said = (f"{s.words}\n{s.exchange.prompt}\n{s.exchange.reply}" for s in shown.sides)
        words = "\n".join((shown.place, shown.comparison.situation, *said))
        return self.term.casefold() in words.casefold()


_MEANING = paragraph(comparisons.MEANING, MUTED)


def _parts(shown: Shown) -> list[Part]:
    parts: list[Part] = [Pair(_side(shown.sides[0]), _side(shown.sides[1]), 0)]
    left, right = (whole_conversation(side.exchange.conversation, 4) for side in shown.sides)
    if left or right:
        parts += [*heading("All that the model was given"), Pair(left, right, 0)]
    return [*parts, BLANK]


def _side(side: Side) -> list[Part]:
    said = side.exchange
    return [
        Block(text(f"{side.name} ", HEADING) + line(f"“{side.words}”", "bold")),
        *answered(
            turns.gist(said.prompt, said.conversation, side.words), marked(said.reply, side.marked)
        ),
    ]


def _row(shown: Shown, width: int) -> Content:
    each = shown.comparison
    return columns(
        width,
        (line(each.trigger, "bold"), 14),
        (line(shown.place), 36),
        (line(each.situation, MUTED), 18 if width > 100 else None),
        (line(each.with_trigger.reply, MUTED), None if width > 100 else 0),
    )
