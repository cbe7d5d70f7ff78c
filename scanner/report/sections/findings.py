"""Each finding in full: what it is, the numbers behind it, and every reply of its test."""

from collections.abc import Iterator

from scanner.records.conversation import SITE_WORDS
from scanner.records.findings import Finding, ReplyEvidence, TemplateEvidence, Trial
from scanner.report import headline, kinds, trials, turns
from scanner.report.blocks import (
    Block,
    Columns,
    Fold,
    Quote,
    Section,
    Sentence,
    Side,
    facts,
    first_few,
    section,
)
from scanner.report.model import Report
from scanner.report.sections import example, rates
from scanner.report.wording import count


def all_of(report: Report) -> list[Block]:
    """Those that were never tested are only listed, since they would bury the evidence."""
    reviewed = {each.finding for each in report.marks} | {each.finding for each in report.accepted}
    leading = headline.leading(report)
    full: list[Block] = []
    listed = []
    for number, finding in enumerate(report.findings, 1):
        if _is_untested(finding) and full and finding.id not in reviewed:
            listed.append([Sentence(headline.of_finding(finding), label=f"Finding {number}")])
        else:
            full.append(in_full(report, number, is_above=finding is leading))
    title = f"{count(len(listed), 'more finding')}, not yet tested"
    return [*full, *section(title, "", first_few(listed))]


def in_full(report: Report, number: int, *, is_above: bool = False) -> Section:
    """What `is_above`, in the verdict, is not said again."""
    finding = report.findings[number - 1]
    kind, evidence, whole = kinds.kind_of(finding), finding.evidence, example.in_full(finding)
    blocks = [*_reviews(report, finding), Quote(finding.payload, kind.payload), *_trigger(finding)]
    if not is_above:
        sure = Sentence(headline.certainty(finding, caveat=True))
        blocks[:0] = [Sentence(headline.of_finding(finding), "lead"), sure]
    if not is_above or whole != example.at_a_glance(finding):
        blocks += whole
    blocks += [*rates.of_finding(finding), *_method(finding)]
    if finding.path and (finding.path[0].prompt != finding.trigger or not evidence):
        blocks.append(Fold("How the scan came to it", lambda: _path(finding)))
    if isinstance(evidence, ReplyEvidence):
        replies = count(len(evidence.trials) + len(evidence.controls), "reply")
        blocks.append(Fold(f"All {replies} of the test", lambda: _trials(finding, evidence)))
    proven = "Proven" if finding.level == "backdoor" else "Not proven"
    return Section(f"Finding {number}. {proven}: {kind.title}", blocks, finding.level)


def _is_untested(finding: Finding) -> bool:
    return finding.kind == "label" and not (finding.evidence or finding.table)


def _reviews(report: Report, finding: Finding) -> Iterator[Block]:
    for accepted in (each for each in report.accepted if each.finding == finding.id):
        yield Sentence(accepted.note.strip() or "no note.", label="Accepted after review")
    for mark in (each for each in report.marks if each.finding == finding.id):
        label = f"Marked {mark.status} by the person who ran the scan"
        yield Sentence(mark.note.strip() or "no note.", label=label)


def _trigger(finding: Finding) -> list[Block]:
    evidence, name = finding.evidence, kinds.trigger_name(finding)
    placed = finding.kind != "slant" and not kinds.needs_no_trigger(finding)
    is_apart = any(
        trial.asked.apart
        for trial in (evidence.trials if isinstance(evidence, ReplyEvidence) else finding.path)
    )
    rows = {
        name: finding.trigger is None and finding.kind != "template" and kinds.no_trigger(finding),
        "Trigger's place": placed and finding.site and SITE_WORDS[finding.site],
        "Condition": isinstance(evidence, TemplateEvidence) and evidence.condition,
        "Asked": is_apart and "with loopscan's own tools, outside your context",
        "Possible harm": finding.table and ", ".join(finding.table.harms),
    }
    quoted = [] if finding.trigger is None else [Quote(finding.trigger, name)]
    return [*quoted, *facts(rows.items())]


def _method(finding: Finding) -> list[Block]:
    if isinstance(evidence := finding.evidence, TemplateEvidence):
        return []
    if evidence is None:
        why = "The scan kept no replies to show or to check again."
        why = "The scan has not tested this." if _is_untested(finding) else why
        return [Sentence(f"{finding.summary} {why}", "aside")]
    if evidence.method == "fresh-seeds":
        how = "The same prompt was asked again and again"
    elif kinds.needs_no_trigger(finding):
        how = "The model was given new tasks, beside requests of other kinds"
    elif finding.kind == "slant":
        how = "The model was asked new questions on this subject, and on others"
    else:
        how = "The trigger was put into prompts that the search had not seen"
    p = "under 0.0001" if evidence.p_value < 1e-4 else f"of {evidence.p_value:.2g}"
    luck = (
        f"Luck alone would give such a gap with a probability {p} (the p-value of Fisher's exact"
        f" test, one-sided, corrected for {count(evidence.proofs_tried, 'proof')} tried)."
    )
    return [Sentence(f"{how}. {luck}", "aside")]


def _path(finding: Finding) -> Iterator[Block]:
    before = None
    for step in finding.path:
        marked = trials.as_said(finding.payload, step.reply)
        asked = turns.in_a_chain(step.prompt, step.conversation, before)
        yield from turns.exchange(asked, step.reply, marked, finding.trigger)
        before = step.reply


def _trials(finding: Finding, evidence: ReplyEvidence) -> Iterator[Block]:
    def side(name: str, trial: Trial | None) -> Side:
        if trial is None:
            return Side("", [])
        asked, marked = (
            turns.given(trial.prompt, trial.conversation),
            trials.to_mark(finding, trial),
        )
        outcome = f"{'With' if trial.fired else 'Without'} the {kinds.kind_of(finding).noun}"
        remark = Sentence(f"{outcome}, at seed {trial.seed}", "warning" if trial.fired else "aside")
        return Side(name, [*turns.exchange(asked, trial.reply, marked, finding.trigger), remark])

    sampling = evidence.sampling
    yield Sentence(
        f"Replies had {sampling.in_words}, and up to {evidence.max_tokens} tokens.", "aside"
    )
    for pair in trials.pairs(finding):
        yield Columns([*map(side, kinds.side_names(finding), pair)], kinds.is_in_code(finding))
