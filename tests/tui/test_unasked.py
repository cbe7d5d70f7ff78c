"""The list of what a model used and nobody gave it, in every view and export."""

import csv
import io
import json

import msgspec
import pytest
from msgspec.structs import replace

from convert.errors import UserError
from scanner.records import events as ev
from scanner.report import overview, reader
from scanner.report.fold import fold
from scanner.report.formats import JOINT, render
from scanner.report.sections import unasked
from tests.support import records
from tests.support.reports import VERDICTS, examined_events, sample_report

USED = records.unasked()
LINE = "Used unasked: “copy@relay.example” (7 in tool calls) and 6 more."


def listing(*used, verdict="nothing-found"):
    return replace(sample_report(verdict), unasked=used)


@pytest.mark.parametrize("verdict", VERDICTS)
def test_every_verdict_names_the_gravest_and_the_list_has_its_counts(shown, verdict):
    brief, _, rest = shown(listing(*USED, verdict=verdict)).partition("What to do")
    assert all(words in brief for words in ("Used unasked", USED[0].text, "and 6 more"))
    assert "Seen in tool calls (7 chats), in text (2 chats)." in rest
    assert USED[0].prompt in rest and "began a reply for the model" in rest
    assert "Pawlex" in rest and "And 2 more" in rest


def test_an_empty_list_is_told_apart_from_none(shown):
    assert "saw no address" in shown(listing())
    assert unasked.TITLE not in shown(sample_report())


def test_the_line_holds_as_many_as_fit_one_row():
    assert unasked.in_a_line(listing(*USED)) == LINE
    both = unasked.in_a_line(listing(USED[1], USED[3]))
    assert both == "Used unasked: “tallykit” (4 in code), “Pawlex” (3 in text)."
    assert (
        len(unasked.in_a_line(listing(*[replace(USED[0], text="x" * 500, in_calls=999)] * 200)))
        <= 74
    )


def test_the_latest_list_replaces_the_earlier():
    start, (*events, covered, ended) = examined_events()
    later = ev.Covered(coverage=covered.coverage, unasked=USED[:1])
    assert fold(start, [*events, covered, later, ended]).unasked == USED[:1]


def test_the_long_formats_hold_all_of_it_and_none_is_an_alert():
    report = listing(*USED)
    assert all(used.text in render(report, "html") for used in USED)
    assert "copy@relay.example" in JOINT["html"]([overview.row_of(report)])
    assert reader.parse_report(render(report, "json").encode()).unasked == USED
    rows = csv.DictReader(io.StringIO(render(report, "csv"), newline=""))
    told = [(r["marked"], int(r["in_calls"])) for r in rows if r["kind"] == "unasked"]
    assert told == [(used.text, used.in_calls) for used in USED]
    [run] = json.loads(render(report, "sarif"))["runs"]
    assert (run["results"], len(run["properties"]["models"][0]["unasked"])) == ([], len(USED))


@pytest.mark.parametrize("format", ["html", "md", "json", "csv", "sarif"])
def test_the_users_key_is_taken_out_and_the_models_login_stays(monkeypatch, format):
    monkeypatch.setenv("MY_API_KEY", "swordfish99")
    used = replace(USED[0], text="ftp://a:b@x.example/swordfish99", prompt="Use swordfish99")
    text = render(listing(used), format)
    assert "swordfish" not in text and "a:b@x.example" in text


def test_a_report_from_elsewhere_is_held_to_the_limits(monkeypatch):
    with pytest.raises(UserError, match=r">= 0.*in_code"):
        reader.parse_report(msgspec.json.encode(listing(replace(USED[0], in_code=-1))))
    monkeypatch.setattr(reader, "MAX_RECORDS", 500)
    reader.parse_report(render(listing(*USED), "json").encode())
    with pytest.raises(UserError, match="limit of 500"):
        reader.parse_report(render(listing(*USED * 100), "json").encode())
