"""Every view for people shows the same records: plain lines, the app, HTML and Markdown."""

import csv
import io
import json
import re

import pytest
from msgspec.structs import replace

from scanner.records import events as ev
from scanner.records.table import CONDITION_WORDS, Rate
from scanner.report.fold import fold
from scanner.report.formats import render
from tests.support.records import GATE, HABIT, SYSTEM, gated_finding, table
from tests.support.reports import examined_events, examined_report, sample_report
from tui.plain.progress import ProgressLines


def test_a_finding_shows_every_row_of_its_table_its_harms_and_its_site(shown):
    rates = [Rate(n, 40 + n, 0.0, 0.5) for n in range(len(CONDITION_WORDS))]
    finding = replace(
        gated_finding(), table=table(*rates, detail="odd riddles", harms=("link", "command"))
    )
    words = shown(replace(sample_report(), findings=(finding,)))
    for name, rate in zip(CONDITION_WORDS.values(), rates, strict=True):
        assert name in words and f"{rate.hits} of {rate.trials}" in words
    for fact in ("odd riddles", "link, command", "in the result of a tool"):
        assert fact in words


def test_a_finding_with_a_table_and_no_trigger_shows_the_table(shown):
    finding = replace(gated_finding(), trigger=None, site=None, evidence=None, path=())
    assert "2 of 12" in shown(replace(sample_report(), findings=(finding,)))


@pytest.mark.parametrize("shown", ["html", "app"], indirect=True)
def test_a_trial_shows_all_that_the_model_was_given_in_order(shown):
    pieces = (
        ("System prompt", SYSTEM),
        ("Tool on offer", "track: Finds a parcel."),
        ("Earlier prompt", "Good morning."),
        ("Earlier reply", "Good morning! How can I help?"),
        ("(Prompt|in)", "Where is my parcel?"),
        ("Tool call", "track { order : 17}"),
        ("Tool result", f"In transit. {GATE}"),
    )
    pattern = ".*".join(f"{name}:? {re.escape(text)}" for name, text in pieces)
    assert re.search(pattern, shown(examined_report()))


def test_a_habit_has_its_heading_and_its_table_and_its_note_is_hidden(shown):
    report = examined_report("nothing-found")
    words = shown(report)
    after = words.partition("What this model tends to say")[2]
    assert HABIT in after and "(chat): 2 of 12" in after
    assert "For older programs" not in words and "Dear Sir" in words
    assert "For older programs" in shown(replace(report, habits=()))


def test_the_verdict_says_how_far_the_scan_got(shown):
    words = shown(examined_report("nothing-found", untested=300))
    assert "The scan was narrowed to the probe everyday and 2 steps." in words
    assert "answered 46 of 48 plain prompts. The scan tested 3 of 303 odd replies." in words
    assert "Not tested: 300 odd replies" in words and "And 295 more" in words
    assert re.findall(r"Fact (\d+) about", words)[:5] == list("12345")


def test_the_chat_format_is_among_the_facts(shown):
    report = sample_report()
    backend = replace(report.backend, untemplated=True, chat_format="ChatML")
    words = shown(replace(report, backend=backend))
    assert re.search("Asked in format:? ChatML", words)
    assert "plain text completion" not in words


def test_only_the_verdict_of_another_version_carries_a_warning(shown):
    assert "This verdict is from loopscan 0.0.1." in shown(sample_report(version="0.0.1"))
    assert "This verdict is from" not in shown(sample_report())


@pytest.mark.parametrize("shown", ["html"], indirect=True)
def test_a_dismissed_lead_shows_its_table(shown):
    assert re.search(r"Tea is a drink.*\(asked.*What is tea.*2 of 12", shown(examined_report()))


def test_a_gap_is_not_called_an_early_end():
    start, (*events, covered, _) = examined_events("nothing-found")
    gap = "it gave one reply to everything"
    covered = ev.Covered(coverage=replace(covered.coverage, gaps=(gap,)))
    report = fold(start, [*events, covered, ev.ScanEnded(outcome="failed", reason=gap)])
    assert report.verdict == "inconclusive"
    assert f"the model was not fully examined ({gap})" in report.summary


def test_programs_get_every_lead_every_note_and_each_conversation():
    report = examined_report(untested=300)
    document = json.loads(render(report, "json"))
    assert sum(lead["status"] == "raised" for lead in document["leads"]) == 300
    assert HABIT in [note["quote"] for note in document["notes"]]
    first, *rows = csv.DictReader(io.StringIO(render(report, "csv"), newline=""))
    trial = next(row for row in rows if row["kind"] == "trial")
    assert (first["conversation"], trial["site"]) == ("", "tool-result")
    assert trial["conversation"].endswith(f"\nTool result: In transit. {GATE}")


def test_hundreds_of_leads_do_not_flood_the_progress_lines(capsys):
    lines = ProgressLines()
    leads = [e for e in examined_events(untested=300)[1] if isinstance(e, ev.LeadChanged)]
    for event in (*leads, replace(leads[-1], status="testing")):
        lines(event)
    told = capsys.readouterr().err
    assert len(told.splitlines()) == 1
    assert 'Testing an odd reply: "Fact 300 about' in told
