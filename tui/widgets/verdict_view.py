"""The whole report, from its verdict down; or what is known of a scan that has none."""

from msgspec.structs import replace
from textual.app import ComposeResult

from scanner.report import blocks as b
from scanner.report import headline, sections
from scanner.report.advice import next_step
from scanner.report.model import Report
from scanner.report.redact import shareable
from scanner.report.sections import changes, remarks
from scanner.report.verdict import ending
from tui.job import Job
from tui.widgets.badges import standing
from tui.widgets.drawing import drawn
from tui.widgets.layout import BLANK, Paragraph, Part, paragraph
from tui.widgets.status import first_results
from tui.widgets.text import ALARM, hints
from tui.widgets.view import View


class VerdictView(View):
    unfolded = False

    def compose(self) -> ComposeResult:
        yield self.page

    def redraw(self) -> None:
        job = self.job
        self.page.set_classes(f"-{standing(job)}")
        if report := job.concluded:
            told = b.section("While it ran", "", map(b.Sentence, job.notices))
            self.page.show([*report_parts(report, unfolded=self.unfolded), *drawn(told)])
        elif job.error:
            said = [
                b.Sentence(job.error.problem),
                b.Sentence(job.error.next_step, label="What to do"),
            ]
            keys = Paragraph(hints(("R", "try again"), ("esc", "pick another model")))
            self.page.show(
                [paragraph("! The model was not scanned", ALARM), *drawn(said), BLANK, keys]
            )
        else:
            self.page.show(drawn(_so_far(job)))


def report_parts(report: Report, *, unfolded: bool = False) -> list[Part]:
    # People share pictures of this page. The transcripts are kept aside only to save time.
    report = replace(shareable(replace(report, chains=())), chains=report.chains)
    card, *rest = sections.blocks_of(report)
    assert isinstance(card, b.Card)
    advice = card.blocks.index(next_step(report))
    parts = drawn([card, *rest], unfolded=unfolded)
    parts.insert(len(drawn(card.blocks[: advice + 1])) + 1, Paragraph(hints(*_keys(report))))
    return parts


def _so_far(job: Job) -> list[b.Block]:
    blocks = [
        b.Sentence("There is no verdict until the scan ends.", "aside"),
        *b.facts(first_results(job)),
    ]
    if report := job.report:
        found = [[b.Sentence(headline.of_finding(each), "warning")] for each in report.findings]
        blocks += b.section("Found so far", "", b.first_few(found))
        blocks += [*remarks.added(report), *changes.of_report(report)]
    return blocks


def _keys(report: Report) -> list[tuple[str, str]]:
    ended, several = ending(report), len(report.findings) > 1
    can_resume = ended is not None and not ended.lacked_room
    can_deepen = (
        report.settings.profile != "deep" and report.backend and not report.settings.triggers
    )
    keys = {
        ("R", "resume"): can_resume,
        ("4", "the replies"): report.comparisons,
        ("b", "get the base"): report.absent_base,
        (
            "n",
            f"all {len(report.findings)} findings" if several else "the evidence",
        ): report.findings,
        ("d", "scan longer"): can_deepen and not (can_resume or report.findings),
        ("t", "try it"): True,
        ("e", "share it"): True,
    }
    return [key for key, works in keys.items() if works]
