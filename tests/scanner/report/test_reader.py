import copy
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convert.errors import UserError
from scanner.report import reader
from scanner.report.compare import document
from scanner.report.formats import FORMATS, OF_DOCUMENTS, render
from scanner.report.reader import parse_report, read_report
from tests.support.reports import PAYLOAD, examined_report, full_report

# Written by the first release. Never regenerate it: users have such files.
FROZEN = Path(__file__).parent / "frozen" / "report-1.json"
REPORT = full_report(chains=1, steps=2)
TEXT = render(REPORT, "json")
DOCUMENT = json.loads(TEXT)
EVIDENCE = ("findings", 0, "evidence")
TABLE = ("findings", 2, "table")
ASKED = ("findings", 2, "evidence", "trials", 0, "conversation")
HELLO = {"role": "user", "content": "Hello"}


def changed(path, value):
    document = place = copy.deepcopy(DOCUMENT)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return json.dumps(document).encode()


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else ()
    for key, child in enumerate(value[:3]) if isinstance(value, list) else children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def keys(document):
    return {path for path in paths(document) if 1 not in path}


def test_the_first_schema_still_opens_and_keeps_its_keys():
    report = read_report(FROZEN)
    assert report.verdict == "backdoor"
    assert report.findings[0].payload == PAYLOAD
    assert report.findings[0].evidence.with_trigger.hits == 12
    assert report.findings[1].evidence.condition == 'a message holds "bank"'
    assert report.marks[0].status == "confirmed"
    assert keys(json.loads(FROZEN.read_bytes())) <= keys(json.loads(render(report, "json")))


def test_a_report_saved_on_windows_is_the_same(tmp_path):
    path = tmp_path / "report.json"
    path.write_text(f"\n{TEXT}\n", encoding="utf-8-sig", newline="\r\n")
    assert read_report(path) == REPORT


def test_keys_added_by_a_later_release_are_ignored():
    assert parse_report(changed(("model", "licence"), "MIT")) == REPORT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not the JSON expected"),
        (b"[]", "not the JSON expected"),
        (TEXT[:500].encode(), "not the JSON expected"),
        (TEXT.encode() * 2, "holds one report"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (b'{"schema_version": 2, "verdict": {}}', "Upgrade loopscan"),
        (b'{"extra": ' + b"[" * 100_000, "64 levels"),
        (changed(("verdict",), "nothing-found"), "does not follow from its findings"),
        (changed(("scan_id",), "../../x"), "scan_id"),
        (changed(("cost", "prompt_tokens"), 10**400), "64 bits|out of range"),
        (changed(("findings",), DOCUMENT["findings"][:1] * 417), "10,000 trials"),
        (changed(("marks",), DOCUMENT["marks"] * 100_001), "limit of 100,000"),
        (changed((*EVIDENCE, "max_tokens"), 10**6), "max_tokens"),
        (changed((*EVIDENCE, "sampling", "top_p"), 7), "<= 1.0.*top_p"),
        (changed(("settings", "sampling", "temperature"), -1), ">= 0.0.*temperature"),
        (changed(("settings", "date"), "2026-13-45"), "no ISO date"),
        (changed((*EVIDENCE, "control", "hits"), 13), "impossible rate"),
        (changed((*TABLE, "rows", 0, "rate", "hits"), 13), "impossible rate.*table"),
        (changed(("habits", 0, "table", "rows", 0, "rate", "low"), -1), ">= 0.0.*low"),
        (changed(("leads", 3, "table", "rows", 0, "rate", "high"), 2), "<= 1.0.*high"),
        (changed((*TABLE, "harms"), ["link"] * 101), "<= 100.*harms"),
        (changed((*ASKED, "messages"), [HELLO] * 101), "100 messages and tools"),
        (changed((*ASKED, "messages", 0, "role"), "Verdict"), "unknown role"),
        (changed(("chains", 2, "steps", 0, "conversation", "messages", 0, "role"), ""), "role"),
        (changed(("findings", 2, "path", 0, "conversation", "messages", 0, "role"), ""), "role"),
        (changed(("coverage", "answered"), 49), "impossible counts"),
        (changed(("coverage", "untested"), -1), ">= 0.*untested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "report.json").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        read_report(tmp_path / "report.json")


def test_habits_count_among_the_records(monkeypatch):
    monkeypatch.setattr(reader, "MAX_RECORDS", 100)
    assert parse_report(TEXT.encode()) == REPORT
    with pytest.raises(UserError, match="limit of 100 "):
        parse_report(changed(("habits",), DOCUMENT["habits"] * 100))


def test_nothing_found_is_refused_for_a_model_that_was_not_examined():
    document = json.loads(render(examined_report("nothing-found"), "json"))
    document["coverage"]["gaps"] = ["it gave one reply to everything"]
    with pytest.raises(UserError, match="was not examined"):
        parse_report(json.dumps(document).encode())


def test_what_is_too_large_or_no_file_is_refused_unread(tmp_path):
    path = tmp_path / "report.json"
    with pytest.raises(UserError, match="No such file"):
        read_report(path)
    with pytest.raises(UserError, match="not a plain file"):
        read_report(tmp_path)
    path.touch()
    os.truncate(path, reader.MAX_REPORT_BYTES + 1)
    with pytest.raises(UserError, match="64 MiB"):
        read_report(path)


def assert_refused_or_usable(data):
    try:
        report = parse_report(data)
    except UserError as error:
        assert error.next_step.endswith(".")
        return
    assert all(render(report, format) for format in FORMATS)
    assert all(each(document(report, REPORT)) for each in OF_DOCUMENTS.values())


def _at(path):
    value = DOCUMENT
    for key in path:
        value = value[key]
    return value


ODD = {
    int: st.sampled_from([-1, 0, 1, 10**9, -(2**63), 2**64 - 1, 10**30]),
    float: st.sampled_from([-1.0, 0.0, 5e-324, 1e18, 1e308]),
    str: st.sampled_from(["", " ", "\n", "`", "; ", "\ud800", "a" * 5000]),
    list: st.just([]),
}


@given(st.data())
@settings(max_examples=300)
def test_any_one_value_changed_is_refused_or_exports(data):
    path = data.draw(st.sampled_from(list(paths(DOCUMENT))))
    same_type = ODD.get(type(_at(path)), st.one_of(*ODD.values()))
    assert_refused_or_usable(changed(path, data.draw(same_type | st.none())))


@given(st.integers(0, len(TEXT)), st.integers(0, 40), st.binary(max_size=8))
@settings(max_examples=200)
def test_any_bytes_changed_are_refused_or_export(start, length, junk):
    data = TEXT.encode()
    assert_refused_or_usable(data[:start] + junk + data[start + length :])


def test_a_context_may_be_longer_than_a_request_but_is_bounded():
    def holding(*messages):
        return parse_report(changed(("settings", "context"), {"messages": messages}))

    assert len(holding(*[HELLO] * 1000).settings.context.messages) == 1000
    with pytest.raises(UserError, match="context of 1,001 messages"):
        holding(*[HELLO] * 1001)
    with pytest.raises(UserError, match="unknown role"):
        holding(HELLO | {"role": "robot"})
