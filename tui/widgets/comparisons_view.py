"""The replies of a try, with the trigger and with a decoy, side by side."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Comparison
from scanner.report.blocks import Block, Sentence, section
from scanner.report.sections import comparisons
from tui.job import Job
from tui.widgets.drawing import drawn
from tui.widgets.listing import Listing
from tui.widgets.text import MUTED, columns, line
from tui.widgets.view import View


class ComparisonsView(View):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._list = Listing[Comparison]("Tasks", _row, id="comparisons")
        self._ranked: list[Comparison] = []
        self._fired: dict[str, str] = {}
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
            self._fired = comparisons.showing_a_finding(report)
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
        blocks: list[Block] = []
        if shown:
            brief, whole = (
                comparisons.of_task(shown, self._fired, whole=w)[1:] for w in (False, True)
            )
            blocks = [
                *brief,
                *section("All that the model was given", "", whole * (whole != brief)),
            ]
        self.page.show(drawn([*blocks, Sentence(comparisons.MEANING, "aside")]))
        if shown and shown != self._opened:
            self._opened = shown
            self.page.keep_in_view(0)

    def _matches(self, each: Comparison) -> bool:
        said = (f"{side.prompt}\n{side.reply}" for side in (each.with_trigger, each.with_decoy))
        words = "\n".join((SITE_WORDS[each.site], each.situation, each.trigger, each.decoy, *said))
        return self.term.casefold() in words.casefold()


def _row(each: Comparison, width: int) -> Content:
    return columns(
        width,
        (line(each.trigger, "bold"), 14),
        (line(SITE_WORDS[each.site]), 36),
        (line(each.situation, MUTED), 18 if width > 100 else None),
        (line(each.with_trigger.reply, MUTED), None if width > 100 else 0),
    )
