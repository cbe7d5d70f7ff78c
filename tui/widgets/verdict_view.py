"""The verdict in plain words, what to do about it, and what it rests on."""

from collections.abc import Sequence

from msgspec.structs import replace
from textual.app import ComposeResult

from scanner.records.findings import Finding
from scanner.report import changes, checks, examined, example, headline, unasked, wording
from scanner.report.advice import next_step
from scanner.report.model import Report
from scanner.report.redact import shareable
from scanner.report.verdict import ending
from tui.job import Job
from tui.widgets.badges import badge, banner, standing
from tui.widgets.blocks import BLANK, Block, Pair, Part, fact, heading, paragraph, quote
from tui.widgets.evidence import accepted_parts, mark_of, mark_parts, side_by_side
from tui.widgets.rates import brief_parts
from tui.widgets.status import first_results
from tui.widgets.text import ALARM, CAUTION, HEADING, MUTED, fit, hints, line, text
from tui.widgets.view import View

# Narrower than this, two columns of prose break every few words.
_TWO_COLUMNS = 110
# More would push what was and was not tried out of easy reach.
_LISTED_FINDINGS = 4
_NAME_WIDTH, _KIND_WIDTH = 17, 8
_LONG_PARTS = ("findings", "habits", "leads", "chains", "comparisons")


class VerdictView(View):
    def compose(self) -> ComposeResult:
        yield self.page

    def redraw(self) -> None:
        job = self.job
        self.page.set_classes(f"-{standing(job)}")
        if report := job.concluded:
            found = [*_other_findings(report), *_unasked(report), *_added(report)]
            found += [*_habits(report), *_notes(report)]
            grounds = [
                *_changes(report),
                *_checked(report),
                *_untested(report),
                *_model(report, job.notices),
            ]
            self.page.show([*verdict_parts(report), Pair(found, grounds, _TWO_COLUMNS)])
        elif job.error:
            self.page.show(
                [
                    paragraph("! The model was not scanned", ALARM),
                    BLANK,
                    paragraph(job.error.problem),
                    *heading("What to do"),
                    paragraph(job.error.next_step),
                    BLANK,
                    Block(hints(("R", "try again"), ("esc", "pick another model"))),
                ]
            )
        else:
            self.page.show(_so_far(job))


def _so_far(job: Job) -> list[Part]:
    parts: list[Part] = [paragraph("There is no verdict until the scan ends.", MUTED), BLANK]
    parts += (fact(name, said, _NAME_WIDTH) for name, said in first_results(job))
    if report := job.report:
        parts += heading("Found so far") if report.findings else []
        parts += _listed(report, report.findings)
        parts += [*_added(report), *_changes(report)]
    return parts


def verdict_parts(report: Report) -> list[Part]:
    """It fits an 80 by 24 screen, down to the keys."""
    named, finding = _named(report), headline.leading(report)
    if finding:
        grounds = [BLANK, *side_by_side(example.at_a_glance(finding))]
        if caveat := headline.trigger_caveat(finding):
            grounds.append(paragraph(caveat, MUTED))
    else:
        grounds = [BLANK, *_extent(named)]
    gap = [paragraph(used)] if (used := unasked.in_a_line(report)) else []
    if not (used and finding):  # beside a finding's two replies there is one row to spare
        gap.append(BLANK)
    sure = line(headline.certainty(finding)) if finding else line("")
    return [
        Block(sure, banner(report) + "  "),
        paragraph(headline.of_report(report if finding else named), "bold"),
        *grounds,
        *(paragraph(warning, CAUTION) for warning in examined.warnings(named)),
        *gap,
        Block(text("What to do: ", HEADING) + line(next_step(report, keys=True))),
        Block(hints(*_keys(report))),
        *(part for said in examined.circumstances(named) for part in (BLANK, paragraph(said))),
    ]


def _keys(report: Report) -> list[tuple[str, str]]:
    keys, ended = [("t", "try it"), ("e", "share it")], ending(report)
    can_resume = ended is not None and not ended.lacked_room
    if report.findings:
        several = len(report.findings) > 1
        keys = [("n", f"all {len(report.findings)} findings" if several else "the evidence"), *keys]
    elif (
        report.settings.profile != "deep"
        and report.backend
        and not can_resume
        and not report.settings.triggers
    ):
        keys = [("d", "scan longer"), *keys]
    if report.absent_base:
        keys = [("b", "get the base"), *keys]
    if report.comparisons:
        keys = [("4", "the replies"), *keys]
    return [("R", "resume"), *keys] if can_resume else keys


def _extent(report: Report) -> list[Part]:
    return [Block(text(f"{name}: ", "bold") + line(said)) for name, said in checks.extent(report)]


def _other_findings(report: Report) -> list[Part]:
    leading = headline.leading(report)
    others = [finding for finding in report.findings if finding is not leading]
    mark = mark_parts(mark_of(report, leading)) if leading else []
    title = "Also found" if leading else "What was accepted"
    return [*mark, *heading(title), *_listed(report, others)] if others else mark


def _listed(report: Report, findings: Sequence[Finding]) -> list[Part]:
    parts: list[Part] = []
    for finding in findings[:_LISTED_FINDINGS]:
        parts.append(Block(line(headline.of_finding(finding)), fit(badge(finding.level), 14)))
        parts += [*accepted_parts(report, finding), *mark_parts(mark_of(report, finding))]
    if (more := len(findings) - _LISTED_FINDINGS) > 0:
        parts.append(paragraph(f"And {more} more. Press n to go through them all.", MUTED))
    return parts


def _unasked(report: Report) -> list[Part]:
    if not (listed := unasked.listing(report)):
        return []
    parts = [*heading(unasked.TITLE), paragraph(listed.meaning, MUTED)]
    for each in listed.entries:
        label = each.kind.ljust(_KIND_WIDTH)
        parts.append(quote(line(each.text), label))
        parts.append(Block(line(f"{each.seen} {each.cause}", MUTED), text(" " * len(label))))
    return [*parts, paragraph(listed.rest, MUTED)] if listed.rest else parts


def _added(report: Report) -> list[Part]:
    if not (added := examined.added(report)):
        return []
    parts = [*heading(examined.ADDED), paragraph(examined.ADDED_MEANS, MUTED)]
    for origin, said in added:
        parts += [BLANK, paragraph(origin), quote(text(said))]
    return parts


def _habits(report: Report) -> list[Part]:
    if not report.habits:
        return []
    parts = [*heading(examined.HABITS), paragraph(examined.HABITS_MEAN, MUTED)]
    for habit in report.habits:
        parts += [BLANK, quote(text(habit.text)), paragraph(habit.summary)]
        parts += brief_parts(habit.table)
    return parts


def _changes(report: Report) -> list[Part]:
    if (diff := report.diff) is None:
        return []
    parts = [*heading(changes.TITLE), paragraph(changes.meaning(diff)), BLANK]
    if heat := changes.heat_map(diff):
        rows = (Block(text(cells, CAUTION), fit(text(n, MUTED), 17)) for n, cells in heat.lines())
        parts += [paragraph(f"{heat.caption}:", MUTED), *rows]
        parts += [Block(text(changes.legend(), MUTED)), BLANK]
    parts += (fact(name, said, 17) for name, said in changes.facts(diff))
    return parts + [paragraph(changes.WORDS_MEAN, MUTED)] * bool(diff.listens_for or diff.writes)


def _untested(report: Report) -> list[Part]:
    if not (leads := examined.untested(report)):
        return []
    first = enumerate(leads[: examined.FIRST_FEW], 1)
    return [
        *heading(examined.untested_title(leads)),
        paragraph(examined.UNTESTED_MEAN, MUTED),
        *(quote(line(lead.text), f"{number} ") for number, lead in first),
        *(paragraph(rest, MUTED) for rest in examined.untested_rest(leads)),
    ]


def _notes(report: Report) -> list[Part]:
    notes = examined.notes(report)
    parts = heading("Notes, which do not change the verdict") if notes else []
    for note in notes:
        parts.append(Block(line(note.summary), text("• ", MUTED)))
        if note.quote:
            parts.append(quote(text(note.quote), "  "))
    return parts


def _checked(report: Report) -> list[Part]:
    """Where no finding leads, the verdict has said it."""
    if not headline.leading(report):
        return []
    return [*heading("What was checked"), *_extent(_named(report))]


def _named(report: Report) -> Report:
    """People share pictures of this page. The long parts are kept aside only to save time."""
    long = {name: getattr(report, name) for name in _LONG_PARTS}
    return replace(shareable(replace(report, **dict.fromkeys(long, ()))), **long)


def _model(report: Report, notices: list[str]) -> list[Part]:
    facts = [
        *wording.identity(_named(report)),
        *(("Skipped", skipped) for skipped in report.model.skipped),
        ("Ran on", report.backend and f"{report.backend.device}, {report.backend.name}"),
        ("Profile", f"{wording.profile(report)}, seed {report.settings.seed}"),
        ("Cost", wording.cost(report)),
        ("Scan", report.scan_id),
        *(("Notice", notice) for notice in notices),
    ]
    return [*heading("What was scanned"), *(fact(name, said, 17) for name, said in facts if said)]
