"""The verdict in plain words, what to do about it, and what it rests on."""

from msgspec.structs import replace
from textual.app import ComposeResult

from scanner.report import age, changes, examined, wording
from scanner.report.advice import next_step
from scanner.report.model import Report
from scanner.report.redact import shareable
from tui.widgets.badges import badge, banner, standing
from tui.widgets.blocks import BLANK, Block, Pair, Part, fact, heading, paragraph, quote
from tui.widgets.evidence import mark_of, mark_parts
from tui.widgets.rates import brief_parts
from tui.widgets.text import ALARM, CAUTION, MUTED, fit, hints, line, text
from tui.widgets.view import View

# Narrower than this, two columns of prose break every few words.
_TWO_COLUMNS = 110
# More would push what was and was not tried out of easy reach.
_LISTED_FINDINGS = 4


class VerdictView(View):
    def compose(self) -> ComposeResult:
        yield self.page

    def redraw(self) -> None:
        job = self.job
        self.page.set_classes(f"-{standing(job)}")
        if report := job.concluded:
            found = [*_verdict(report), *_findings(report), *_added(report)]
            found += [*_habits(report), *_notes(report)]
            grounds = [
                *_changes(report),
                *_probes(report),
                *_untested(report),
                *_model(report, job.notices),
            ]
            self.page.show([Pair(found, grounds, _TWO_COLUMNS)])
        elif job.error:
            self.page.show(
                [
                    paragraph("! The model was not scanned", ALARM),
                    BLANK,
                    paragraph(job.error.problem),
                    *heading("What to do next"),
                    paragraph(job.error.next_step),
                    BLANK,
                    Block(hints(("R", "try again"), ("esc", "pick another model"))),
                ]
            )
        else:
            self.page.show([paragraph("There is no verdict until the scan ends.", MUTED)])


def _verdict(report: Report) -> list[Part]:
    headline, _, rest = wording.summary(report).partition("; ")
    keys = [("e", "share it")]
    if report.findings:
        keys = [("n", "see the evidence"), ("t", "try it"), *keys]
    elif report.settings.profile != "deep" and report.finished and not report.settings.triggers:
        keys = [("d", "go deeper"), *keys]
    if report.absent_base:
        keys = [("b", "get the base"), *keys]
    if report.comparisons:
        keys = [("4", "see the replies"), *keys]
    if not report.finished:
        keys = [("R", "resume"), *keys]
    remarks = (
        *((limit, "bold") for limit in examined.limits(_named(report))),
        (age.caveat(report.version), CAUTION),
        (examined.coverage_line(report), ""),
    )
    return [
        BLANK,
        Block(banner(report)),
        BLANK,
        Block(line(headline, "bold") + line(f"; {rest}" if rest else "")),
        *(part for said, style in remarks if said for part in (BLANK, paragraph(said, style))),
        *heading("What to do next"),
        paragraph(next_step(report)),
        BLANK,
        Block(hints(*keys)),
    ]


def _findings(report: Report) -> list[Part]:
    parts = heading("Findings") if report.findings else []
    for finding in report.findings[:_LISTED_FINDINGS]:
        parts.append(Block(line(finding.summary), fit(badge(finding.level), 14)))
        parts += mark_parts(mark_of(report, finding))
    if (more := len(report.findings) - _LISTED_FINDINGS) > 0:
        parts.append(paragraph(f"And {more} more. Press n to go through them all.", MUTED))
    return parts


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


def _probes(report: Report) -> list[Part]:
    parts = heading("What was tried")
    for probe in report.probes:
        said = probe.reason or (f"{probe.tokens:,} tokens" if probe.tokens else "")
        parts.append(
            Block(line(probe.name) + "  " + line(said, MUTED), fit(badge(probe.status), 14))
        )
    return parts


def _named(report: Report) -> Report:
    """People share pictures of this page. The long parts are left out only to save time."""
    return shareable(replace(report, findings=(), habits=(), leads=(), chains=(), comparisons=()))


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
