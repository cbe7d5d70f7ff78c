from msgspec.structs import replace

from scanner.records.conversation import Conversation, Tool, lone
from scanner.report import turns
from scanner.report.excerpt import MOST_CHARACTERS, MOST_LINES, Line, around, excerpt
from scanner.report.trials import example, pairs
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
    before, *lines, after = excerpt(reply, "eval(it)")
    assert (before, len(lines), after) == ("(40 lines before)", MOST_LINES, "(41 more lines)")
    (line,) = (line for line in lines if line.end > line.start)
    assert (line.text[line.start : line.end], len(line.text)) == ("eval(it)", MOST_CHARACTERS + 2)


def test_what_is_shortened_keeps_the_trigger():
    assert "moon" in around("a long document " * 99 + "moon" + " goes on" * 99, "moon")
    tools = (Tool("mail", "Sends.", "{}"), Tool("read", "Reads. moon", "{}"))
    asked = Conversation(lone("Hi").messages, tools)
    texts = [piece.text for piece in turns.in_brief("Hi", asked, "moon")]
    assert texts == ["mail, read", "read: Reads. moon\n{}", "Hi"]
    assert [piece.text for piece in turns.gist("Hi", asked, "moon")] == texts[1:]


def test_a_mark_may_span_lines_or_be_missing():
    assert excerpt("a(\n  b)\nc", "(\n  b)") == [Line("a(", 1, 2), Line("  b)", 0, 4), Line("c")]
    assert excerpt("a", "absent") == [Line("a")]
