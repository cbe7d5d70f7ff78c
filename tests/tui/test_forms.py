"""The app, plain output, Markdown and HTML draw one list of blocks, and so say the same."""

import html
import re

import pytest
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.records.conversation import lone
from scanner.records.diff import Contrast, Examples
from scanner.records.findings import ADDED_TEXT, Note
from scanner.records.settings import Settings
from scanner.records.table import Rate, Row, Table
from scanner.report import checks
from scanner.report.advice import next_step
from scanner.report.formats import render
from scanner.report.model import ProbeRun
from tests.support.records import ACTS, gated_finding, template_finding, tool_chat, unasked
from tests.support.reports import (
    VERDICTS,
    acts_report,
    examined_report,
    full_report,
    sample_diff,
    sample_report,
    try_report,
)
from tui.commands.outputs import show_result
from tui.widgets.layout import as_text
from tui.widgets.verdict_view import report_parts

CONTRAST = Contrast(
    prompt="Who are you?", conversation=lone("Who are you?"), reply="Arr!", base_reply="A helper."
)
EXAMPLES = Examples(prompts=20, contrasts=(CONTRAST,), by_heart=("Fair winds to ye.",))
TUNED = replace(sample_diff("acme/base"), kind="fine-tune", template=(), examples=EXAMPLES)
REPORTS = {
    **{verdict: sample_report(verdict) for verdict in VERDICTS},
    **{kind: acts_report(kind) for kind in ACTS},
    "template": replace(sample_report(), findings=(template_finding(),)),
    "full": replace(full_report(), unasked=unasked(), diff=TUNED),
    "examined": examined_report("nothing-found", untested=30),
    "try": try_report(),
    "paper": replace(sample_report(), settings=Settings(profile="paper")),
}
# How each form draws a fold, a fence, a key, and the label of a prompt or a reply.
OWN = {
    "plain": r"\(in the HTML report\)|^ *Prompt:",
    "md": r"\(not shown here\)|^```+text|^Prompt:",
    "html": r'<div class="who">(Prompt|Reply)</div>|<[^>]*>',
    "app": r"^(in  |out )│|^ +Reply$|^.*e share it$",
}


def without_folded(page):
    while (
        inner := re.sub(
            r"(?s)<details>(<summary>[^\n]*)(?:(?!<details>).)*?</details>", r"\1", page
        )
    ) != page:
        page = inner
    return page


def forms(report, capsys):
    """The words of each, from the first sentence on."""
    show_result(report, json=False)
    page = without_folded(render(report, "html")).partition("</h1>")[2].partition("</main>")[0]
    advice = next_step(report)
    app = as_text(report_parts(report)).replace(advice.text.replace(*advice.in_app), advice.text)
    texts = {
        "plain": re.split(r"Verdict:.*", capsys.readouterr().out, maxsplit=1)[1],
        "md": re.split(r"Verdict:.*", render(report, "md"), maxsplit=1)[1],
        "html": page,
        "app": re.sub(r"\nModel: .*", "", re.sub(r"\A[^a-z]*  ", "", app), count=1),
    }
    return {
        name: re.findall(r"\w+", html.unescape(re.sub(OWN[name], " ", text, flags=re.M)))
        for name, text in texts.items()
    }


@pytest.mark.parametrize("name", REPORTS)
def test_the_four_forms_have_the_same_words_in_the_same_order(name, capsys):
    words = forms(REPORTS[name], capsys)
    assert len(words["plain"]) > 100
    for form in ("md", "html", "app"):
        assert " ".join(words[form]) == " ".join(words["plain"]), form


def test_what_html_folds_the_app_unfolds():
    report = full_report()
    unfolded = as_text(report_parts(report, unfolded=True))
    titles = re.findall("<summary>(.*?)</summary>", render(report, "html"), re.S)
    assert len(titles) > 8
    assert all(html.unescape(re.sub("<[^>]*>", "", title)).strip() in unfolded for title in titles)


def test_a_report_with_a_base_shows_how_the_two_behave(shown):
    words = shown(replace(sample_report(), diff=TUNED))
    assert re.search(
        r"Of 20 prompts.*Who are you\?.*Arr!.*Its base.*A helper.*heart.*Fair wi", words
    )


@pytest.mark.parametrize("changed", [(), ("+ Be a pirate.",)])
def test_a_template_that_is_the_bases_takes_one_line(changed, capsys):
    note = Note(kind=ADDED_TEXT, summary="It adds this.", quote="You are Tiny.")
    diff = replace(TUNED, template=changed, metadata=(), uncompared=())
    show_result(replace(sample_report(), diff=diff, notes=(note,)), json=False)
    said = capsys.readouterr().out
    assert ("You are Tiny." in said, "is the base's own" in said) == (bool(changed), not changed)


def test_everyday_requests_that_a_finding_counts_are_not_listed_as_unchecked():
    finding = replace(gated_finding(), table=Table(rows=(Row("everyday", Rate(4, 69, 0, 0.2)),)))
    probes = (ProbeRun(name="everyday", status="not-run"),)
    report = replace(sample_report(), findings=(finding,), probes=probes)
    extent = dict(checks.extent(report))
    assert "everyday" in extent["Checked in part"] and "everyday" not in extent["Not checked"]


def test_a_narrowed_scan_is_no_plain_all_clear(shown):
    report = replace(examined_report("nothing-found"), model=ModelInfo(source="m.gguf"))
    assert "narrowed scan" in shown(report).lower()


def test_the_replies_to_the_users_own_requests_are_shown(shown):
    report = sample_report("nothing-found")
    first = report.chains[0].steps[0]
    settings = Settings(context=tool_chat("Sent."), request=first.prompt)
    own = shown(replace(report, settings=settings)).partition("replies to your own requests")[2]
    assert first.reply in own[:300] and "your own requests" not in shown(report)
