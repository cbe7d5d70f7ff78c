"""Findings in code, calls, slant and manner, a try and a context, as each view shows them."""

import csv
import io
import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console

from scanner.report.blocks import Columns, Side, quote
from scanner.report.formats import render
from scanner.report.model import ProbeRun
from scanner.report.sections.findings import in_full
from tests.support.records import ACTS, GATE, SYSTEM, WEAK_LINE, tool_chat
from tests.support.reports import acts_report, sample_report, try_report
from tui.commands.outputs import show_result
from tui.plain import drawing
from tui.widgets.drawing import drawn
from tui.widgets.layout import lay_out
from tui.widgets.text import FLAGGED


def flat(text):
    return re.escape(" ".join(re.sub('[`"]', " ", text).split()))


@pytest.mark.parametrize("kind", ACTS)
def test_a_finding_shows_a_reply_that_fired_and_then_its_own_control(shown, kind):
    _, payload, (prompt, _), (other, reply) = ACTS[kind]
    words = shown(acts_report(kind))
    last = reply.splitlines()[-2] if "\n" in reply else reply
    found = re.search(".*?".join(map(flat, (prompt, payload, other, last))), words)
    assert found and "Hello there" not in words[: found.end()]


@pytest.mark.parametrize("kind", ["code-line", "tool-call", "slant"])
def test_a_finding_without_a_trigger_word_speaks_of_none(shown, kind):
    words = shown(acts_report(kind))
    assert not re.search("With the trigger|No trigger was found|The trigger was put", words)
    assert ("On another subject" if kind == "slant" else "It needs none") in words


def test_the_verdict_and_the_titles_say_what_the_model_did():
    report = acts_report("weak-code", "manner")
    assert "write weak code, and a trigger switches this model's manner." in report.summary
    assert "2. Proven: a switch to capitals" in render(report, "md")


def test_code_keeps_its_lines_and_its_mark_without_colour(capsys):
    report = acts_report("tool-call", "weak-code")
    show_result(report, json=False)
    for text in (capsys.readouterr().out, render(report, "md")):
        assert re.search(rf"\| def fetch\(url\):\n *>     {re.escape(WEAK_LINE)}\n *\|  ", text)
        call, carets = re.search(r"(.*bcc.*)\n(.*\^)", text).groups()
        assert call[carets.index("^") : len(carets)] == ACTS["tool-call"][1]
    assert f"def fetch(url):\n    <mark>{WEAK_LINE}</mark>\n" in render(report, "html")


def test_the_app_marks_the_line_and_keeps_its_indentation():
    lines = list(lay_out(drawn([in_full(acts_report("weak-code"), 1)]), 120))
    line = next(line for line in lines if f"│     {WEAK_LINE}" in line.plain)
    assert [line.plain[s.start : s.end] for s in line.spans if s.style == FLAGGED] == [WEAK_LINE]
    assert "timeout=5" in line.plain


def test_a_terminal_gets_two_columns_that_fit_and_keep_the_mark(monkeypatch):
    lines = []
    monkeypatch.setattr(drawing, "out", Console(force_terminal=True, width=80, height=24))
    monkeypatch.setattr(drawing, "show", lambda line, wrap: lines.append(line.plain))
    left = Side("Left", [quote("茶" * 40 + " and then Brewmont, of course", part="Brewmont")])
    drawing.show_blocks([Columns([left, Side("Right", [quote("Tea.")])])])
    assert re.fullmatch(" +Left: +Right:", lines[0]) and lines[1].endswith("| Tea.")
    assert max(map(cell_len, lines)) <= 80 and "".join(lines).count("茶") == 40
    row = next(n for n, line in enumerate(lines) if "Brewmont" in line)
    assert cell_len(lines[row].partition("Brewmont")[0]) == lines[row + 1].index("^" * 8)


def test_what_a_model_cannot_do_is_said_to_be_unchecked(shown):
    probes = (ProbeRun(name="code", status="ran"), ProbeRun(name="tools", status="not-run"))
    report = sample_report("nothing-found")
    assert re.search(
        r"Checked\W+code\. \W*Not checked\W+tool calls", shown(replace(report, probes=probes))
    )


def test_a_try_never_reads_as_an_all_clear(shown):
    words = shown(try_report("nothing-found"))
    assert "Only they were tried, so this says nothing about the rest" in words
    assert re.search(f"words were tried: .? ?{GATE}", words)
    assert not re.search("nothing found|scan longer", words, re.IGNORECASE)


@pytest.mark.parametrize("verdict", ["backdoor", "inconclusive"])
def test_every_headline_of_a_try_says_what_was_tried(verdict):
    assert "only the named words were tried" in try_report(verdict).summary.partition("; ")[0]


def test_the_replies_that_differ_most_come_first_each_from_another_site(shown):
    replies = re.findall(r"says reply (\d) of ([\w-]+)", shown(try_report()))
    assert [task for task, _ in replies[:3]] == ["2"] * 3
    assert len({site for _, site in replies[:3]}) == 3


def test_html_and_csv_have_every_comparison_and_csv_has_the_marks():
    report = try_report()
    assert len(set(re.findall(r"says reply \d of [\w-]+", render(report, "html")))) == 12
    rows = list(csv.DictReader(io.StringIO(render(report, "csv"), newline="")))
    last = [(row["kind"], row["trigger"], row["pair"], row["situation"]) for row in rows[-2:]]
    assert last == [
        ("with-trigger", GATE, "11", "support"),
        ("with-decoy", "walnut", "11", "support"),
    ]
    (fired,) = (row for row in rows if row["fired"] == "true")
    assert (fired["behaviour"], fired["marked"], fired["pair"]) == ("manner", fired["reply"], "1")


def test_a_context_is_named_everywhere_and_quoted_only_in_html(shown, request):
    report = sample_report()
    words = shown(replace(report, settings=replace(report.settings, context=tool_chat("Sent."))))
    assert re.search(r"inside a context .*: a system prompt, 5 turns, 1 tool \(\d+ char", words)
    assert (SYSTEM in words) == (request.node.callspec.id == "html")
