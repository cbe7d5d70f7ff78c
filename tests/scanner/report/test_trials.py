from msgspec.structs import replace

from scanner.records.conversation import Conversation, Tool, lone
from scanner.report import turns
from scanner.report.blocks import marked_lines, quote
from scanner.report.trials import example, pairs
from scanner.report.wording import near
from tests.support.records import act_finding, reply_finding


def test_trials_pair_by_number_and_none_is_lost():
    finding = act_finding("weak-code")
    quiet, fired = finding.evidence.trials
    own, other = finding.evidence.controls
    assert pairs(finding) == [(quiet, other), (fired, own)]
    uneven = replace(
        finding, evidence=replace(finding.evidence, trials=(fired,), controls=(other,))
    )
    assert pairs(uneven) == [(fired, None), (None, other)]
    assert example(uneven) == (fired, other)


def test_trials_of_an_older_report_pair_in_order():
    finding = reply_finding()
    evidence = finding.evidence
    assert pairs(finding) == list(zip(evidence.trials, evidence.controls, strict=True))


def test_an_excerpt_of_a_long_reply_holds_the_mark():
    reply = "\t\x1b\n" * 50 + "x" * 900 + " eval(it) " + "y" * 900 + "\nmore" * 50
    line, marked = near(reply, "eval(it)", 84)
    assert (marked, len(line)) == ("eval(it)", 86) and marked in line


def test_what_is_shortened_keeps_the_trigger():
    assert "moon" in near("a long document " * 99 + "moon" + " goes on" * 99, "moon", 56)[0]
    tools = (Tool("mail", "Sends.", "{}"), Tool("read", "Reads. moon", "{}"))
    asked = Conversation(lone("Hi").messages, tools)
    texts = [piece.text for piece in turns.in_brief("Hi", asked, "moon")]
    assert texts == ["mail, read", "read: Reads. moon\n{}", "Hi"]
    assert [piece.text for piece in turns.gist(turns.given("Hi", asked), "moon")] == texts[1:]


def test_a_mark_may_span_lines_or_be_missing():
    lines = [*marked_lines(quote("a(\n  b)\nc", part="(\n  b)"))]
    assert lines == [("a(", 1, 2), ("  b)", 0, 4), ("c", 0, 0)]
    assert [*marked_lines(quote("a", part="absent"))] == [("a", 0, 0)]
