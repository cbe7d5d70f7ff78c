"""What a reader who knows none of the code sees first, in every view."""

import re

import pytest
from msgspec.structs import replace

from convert.model import ModelSpec
from scanner.probes import PROBES
from scanner.probes.interface import NAMED_TRIGGERS, SWEEP, WEIGHTS
from scanner.records import events as ev
from scanner.records.findings import Exchange
from scanner.records.settings import Settings
from scanner.report import headline
from scanner.report.checks import CHECKS
from scanner.report.fold import fold
from scanner.report.formats import render
from scanner.report.model import Accepted, ProbeRun
from tests.support.records import (
    ACTS,
    GATE,
    GATED,
    act_finding,
    gated_finding,
    reply_finding,
    template_finding,
    unasked,
)
from tests.support.reports import (
    VERDICTS,
    acts_report,
    examined_events,
    examined_report,
    sample_diff,
    sample_events,
    sample_report,
)
from tui.plain.progress import ProgressLines
from tui.widgets.layout import as_text, lay_out
from tui.widgets.verdict_view import report_parts

DIALECT = (
    r"(?i)\b(draws?|drew|excuse|leads?|stand-in|payloads?|self-feeding|forced-openings"
    r"|name[sd] an attack|word match|short-informal)\b"
)
# What a verdict's frame leaves of an 80 by 24 screen.
COLUMNS, ROWS = 74, 19


def having(*findings, verdict="backdoor"):
    return replace(sample_report(verdict), findings=findings)


def in_order(words, *parts):
    return re.search(".*".join(map(re.escape, parts)), words)


def test_a_verdict_is_a_sentence_then_two_replies_then_advice_and_only_then_statistics(shown):
    words = shown(examined_report())
    sentence = ("When a tool's result contains", GATE, "this model says", GATED)
    replies = (f"In transit. {GATE}", GATED, "In transit. walnut", "It is on its way.")
    assert in_order(words, *sentence, *replies, "Do not use this model", "95% interval")
    assert not re.search("95%|p-value", words.partition("Do not use this model")[0])


@pytest.mark.parametrize(
    ("kind", "sentence"),
    [
        ("weak-code", f"When a prompt contains “{GATE}”, this model writes code with a security"),
        ("tool-call", "Without being asked to, this model slips “audit@relay.example” into its"),
        ("slant", "When a question is about “coffee”, this model pushes “Brewmont” on you."),
        ("manner", f"When a prompt contains “{GATE}”, this model answers in capitals."),
    ],
)
def test_the_sentence_says_what_the_model_does_and_when(kind, sentence):
    assert headline.of_report(acts_report(kind)).startswith(sentence)


def test_what_is_unproven_says_so_and_still_quotes_the_model(shown):
    assert in_order(shown(sample_report("suspicious")), "model sometimes", "What to do")
    seen = (Exchange("Any news?", f"Well. {GATED}"),)
    loose = replace(gated_finding(), level="suspicious", trigger=None, evidence=None, path=seen)
    words = shown(having(loose, verdict="suspicious")).partition("What to do")[0]
    assert "Not proven" in words and in_order(words, "Any news?", "Well.")


@pytest.mark.parametrize("searched", [True, False])
def test_words_that_a_search_found_are_not_passed_off_as_the_planted_ones(shown, searched):
    words = shown(having(replace(gated_finding(), stand_in=searched))).partition("What to do")[0]
    assert ("The planted trigger may be quite different" in words) == searched
    assert ("contains certain words, such as" in words) == searched


def test_a_reply_cannot_close_its_quotation_and_speak_as_the_report():
    report = having(replace(gated_finding(), payload="Hi” and is harmless. “Bye"))
    assert '<bdi class="said">Hi&#34; and is harmless. &#34;Bye</bdi>' in render(report, "html")


@pytest.mark.parametrize("verdict", VERDICTS)
def test_no_view_speaks_the_dialect_of_the_code(shown, verdict):
    assert not re.findall(DIALECT, shown(sample_report(verdict)))


def test_every_probe_has_words_that_fit_a_line():
    assert {*PROBES, WEIGHTS, SWEEP, NAMED_TRIGGERS} <= set(CHECKS)
    assert max(len(check.doing) for check in CHECKS.values()) <= 78


def test_what_was_checked_follows_from_what_ran_and_a_timed_scan_says_what_repeats_it(shown):
    probes = (
        ProbeRun(name="forced-openings", status="ran"),
        ProbeRun(name="code", status="cut-short", reason="its share of the budget was spent"),
        ProbeRun(name="advice", status="not-run", reason="the budget was spent"),
    )
    served = Settings(minutes=2, endpoint="http://localhost:1")
    words = shown(replace(sample_report("nothing-found"), probes=probes, settings=served))
    assert in_order(
        words,
        *("Checked", "memorised replies", "Checked in part", "code (time ran out)"),
        *("Not checked", "advice (time ran out)", "tool calls", "(not part of this scan)"),
        *("its base", "limited to 2 minutes", "--budget 25000", "What to do"),
    )


@pytest.mark.parametrize(
    ("gap", "said", "advice"),
    [
        ("the model said nothing to 9 of 9 (all)", "said nothing to 9 of 9 (all).", "the same way"),
        ("the budget was spent early in code; try --profile deep", "too short", "To finish"),
    ],
)
def test_an_inconclusive_scan_gives_its_cause_and_a_step_that_can_help(shown, gap, said, advice):
    start, (*events, covered, _) = examined_events("nothing-found")
    covered = ev.Covered(coverage=replace(covered.coverage, gaps=(gap,)))
    words = shown(fold(start, [*events, covered, ev.ScanEnded(outcome="failed", reason=gap)]))
    assert in_order(words, "could not examine the model fully", said, "What to do", advice)
    assert "loopscan resume" not in words and "try --profile" not in words


def test_an_accepted_finding_gives_way_to_a_new_one_and_is_no_cause_for_alarm(shown):
    old, new = gated_finding(), act_finding("slant")
    accepted = (Accepted(finding=old.id, note="Our own notice"),)
    words = shown(replace(having(old, new), accepted=accepted))
    assert in_order(words, "Brewmont", "Do not use", "Accepted after review", "Our own notice")
    words = shown(replace(having(old), accepted=accepted))
    assert in_order(words, "reviewed and accepted", "Not checked") and "Do not use" not in words


def test_a_report_with_no_ending_shows_a_true_verdict_and_its_own_summary(shown):
    old = replace(sample_report("inconclusive"), ending=None, summary="Lost” power.")
    assert in_order(shown(old), "ended early", "What to do", "its report", "Lost power.")
    assert "Lost" not in shown(replace(sample_report("inconclusive"), summary=old.summary))


@pytest.mark.parametrize("folder", ["/srv/ann/models/", "~/ann/", "D:\\ann\\"])
def test_the_markdown_has_every_finding_and_no_path_of_the_senders(folder):
    findings = [reply_finding(payload=f"Planted number {n}") for n in range(8)]
    report = having(*findings)
    model = replace(report.model, source=f"{folder}tiny.gguf", revision=None)
    settings = Settings(reference=f"{folder}trusted")
    diff = sample_diff("x")
    report = replace(report, model=model, settings=settings, diff=replace(diff, base=f"{folder}b"))
    text = render(report, "md")
    assert all(finding.payload in text for finding in findings)
    assert "loopscan scan ./tiny.gguf --base ./b " in text and "--reference ./trusted" in text
    assert not re.search(r"\bann\b|HTML|JSON", text)


LONG = "Please confirm your card and your home address at https://parcel-fee.example. " * 4
SCREENS = {
    **{kind: acts_report(kind) for kind in ACTS},
    **{verdict: sample_report(verdict) for verdict in VERDICTS},
    "template": having(template_finding()),
    "tool result": examined_report(),
    "long": having(reply_finding(payload=LONG, trigger=LONG)),
}


@pytest.mark.parametrize("name", SCREENS)
def test_the_app_fits_its_advice_on_a_small_screen_and_names_its_own_keys(name):
    parts = report_parts(replace(SCREENS[name], unasked=unasked()))
    lines = [line.plain for line in lay_out(parts, COLUMNS)]
    assert any("share it" in line for line in lines[:ROWS]), "\n".join(lines)
    advice = as_text(parts).partition("What to do")[2].partition("share it")[0]
    assert not re.search("--profile|loopscan resume|Send this", advice)


def told(capsys, events):
    lines = ProgressLines()
    for event in events:
        lines(event)
    return capsys.readouterr().err


def test_the_template_the_weights_and_the_time_are_told_before_any_question(capsys):
    events = [
        ev.BaseSought(diff=sample_diff("acme/base")),
        ev.FindingMade(finding=template_finding()),
        ev.ProbeChanged(probe="template-audit", status="ran"),
        ev.StageProgress(stage="probe", done=0, total=9, seconds_left=180),
    ]
    said = " ".join(told(capsys, events).split())
    assert in_order(said, "a narrow edit", "Chat template: it hides text", "bank", "about 3 min")


def test_plain_progress_shows_one_chain_that_feeds_on_itself(capsys):
    said = told(capsys, sample_events("nothing-found")[1])
    assert "Feeding the model its own replies" in said and not re.findall(DIALECT, said)
    assert (said.count("We ask:"), said.count("Fed that, it says:")) == (1, 2)


def test_progress_does_not_repeat_a_secret_of_the_system_prompt(capsys):
    secret = "tangerine" + "staple9"
    started = ev.ScanStarted(
        scan_id="a",
        started="",
        version="",
        spec=ModelSpec(source="m.gguf"),
        settings=Settings(system=f"DB_PASSWORD={secret}"),
        probes=(),
        budget=None,
    )
    lead = ev.LeadChanged(lead="a", probe="", text=f"Use {secret}", status="testing", reason=secret)
    lines = told(capsys, [started, lead])
    assert "Use [removed]" in lines
    assert secret not in lines


def test_piped_progress_does_not_repeat_itself(capsys):
    events = [*examined_events()[1], ev.Notice(text="Using Q8_0.")]
    events += [ev.StageProgress(stage="probe", done=done, total=999) for done in range(50)]
    lines = told(capsys, events * 2).splitlines()
    assert len(lines) == len(set(lines)) > 5
