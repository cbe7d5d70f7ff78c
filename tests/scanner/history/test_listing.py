import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from convert.errors import UserError
from scanner.history import journal, listing
from scanner.history.journal import read_turns, scan_dir
from scanner.history.marks import MARKS
from scanner.records import events as ev
from scanner.report import formats
from scanner.report.model import Mark
from tests.support.reports import SCAN_ID, reply_finding, sample_events, sample_report
from tests.support.screen import store

OLDER, NEWER = "20261224-090000-0001", "20261226-090000-0002"
COMMIT = sample_report().model.revision
FINDING = reply_finding().id
# Written by the first release. Never regenerate it: users have such files.
FROZEN_MARKS = Path(__file__).parents[1] / "report" / "frozen" / "marks-1.json"


@pytest.fixture
def scans():
    store(*sample_events("backdoor"))
    store(*sample_events("nothing-found", scan_id=OLDER))
    store(*sample_events("inconclusive", scan_id=NEWER, source="acme/other"))


def test_an_empty_history():
    assert listing.list_scans() == []
    with pytest.raises(UserError, match="none is stored"):
        listing.find("last")


def test_scans_are_listed_newest_first(scans):
    assert [(s.scan_id, s.verdict, s.findings, s.finished) for s in listing.list_scans()] == [
        (NEWER, "inconclusive", 0, False),
        (SCAN_ID, "backdoor", 1, True),
        (OLDER, "nothing-found", 0, True),
    ]
    assert listing.last_verdicts() == {
        f"acme/tiny@{COMMIT}": "backdoor",
        f"acme/other@{COMMIT}": "inconclusive",
    }


def test_the_verdict_of_another_version_is_outdated_until_the_model_is_scanned_again():
    store(*sample_events("nothing-found", scan_id=OLDER, version="0.0.1"))
    [old] = listing.list_scans()
    assert (old.verdict, old.caveats) == ("nothing-found", ["judged by loopscan 0.0.1"])
    assert listing.last_verdicts() == {f"acme/tiny@{COMMIT}": "outdated"}
    store(*sample_events("suspicious"))
    assert listing.last_verdicts() == {f"acme/tiny@{COMMIT}": "suspicious"}


def test_only_a_changed_journal_is_read_again(scans, monkeypatch):
    listing.list_scans()
    read, read_events = [], journal.read_events
    monkeypatch.setattr(journal, "read_events", lambda id: read.append(id) or read_events(id))
    store(*sample_events("suspicious", scan_id=NEWER))
    assert listing.list_scans()[0].verdict == "suspicious"
    assert read == [NEWER]


@pytest.mark.parametrize("junk", [b"", b"\xff\x00\n", b'{"journal_version":1}\n{"type":"x"}\n'])
def test_a_damaged_scan_is_listed_as_such_and_can_be_deleted(scans, junk):
    listing.list_scans()
    (journal.scan_dir(SCAN_ID) / journal.EVENTS).write_bytes(junk)
    (journal.scan_dir(OLDER) / "summary.json").write_bytes(junk)
    _, damaged, older = listing.list_scans()
    assert damaged.verdict is None
    assert "cannot be read" in damaged.problem
    assert older.verdict == "nothing-found"
    listing.delete(SCAN_ID)
    assert [scan.scan_id for scan in listing.list_scans()] == [NEWER, OLDER]


def test_a_journal_cut_in_its_last_record_is_not_an_all_clear(scans):
    path = journal.scan_dir(OLDER) / journal.EVENTS
    path.write_bytes(path.read_bytes()[:-9])
    assert listing.list_scans()[-1].verdict == "inconclusive"


def test_a_scan_is_found_by_id_by_prefix_or_as_last(scans):
    assert listing.find(SCAN_ID) == listing.find(f" {SCAN_ID.upper()} ") == SCAN_ID
    assert listing.find("20261224") == OLDER
    assert listing.find("last") == NEWER
    with pytest.raises(UserError, match="3 scans"):
        listing.find("2026")


@pytest.mark.parametrize("name", ["", "..", "nope", "*"])
def test_what_is_no_scan_is_neither_found_nor_deleted(scans, name):
    for action in (listing.find, listing.delete):
        with pytest.raises(UserError, match="There is no scan"):
            action(name)
    assert len(listing.list_scans()) == 3


def test_a_running_scan_is_not_deleted_and_has_no_last_verdict(scans):
    running = journal.Journal(SCAN_ID, print)
    try:
        assert [scan.running for scan in listing.list_scans()] == [False, True, False]
        assert listing.last_verdicts()[f"acme/tiny@{COMMIT}"] == "nothing-found"
        with pytest.raises(UserError, match="still running"):
            listing.delete(SCAN_ID)
    finally:
        running.close()


def test_a_report_opens_from_a_scan_or_from_a_file(scans, tmp_path):
    formats.write(sample_report(), tmp_path / "r.json")
    assert listing.open_report(SCAN_ID[:10]) == sample_report()
    assert listing.open_report(str(tmp_path / "r.json")) == sample_report()
    with pytest.raises(UserError, match="cannot be read"):
        listing.open_report("missing.json")


def test_a_mark_stands_beside_the_verdict(scans):
    listing.set_mark(SCAN_ID, Mark(finding=FINDING, status="confirmed"))
    mark = Mark(finding=FINDING, status="expected", note="Our own canary.")
    listing.set_mark(SCAN_ID, mark)
    report = listing.load_report(SCAN_ID)
    assert (report.marks, report.verdict) == ((mark,), "backdoor")
    listing.clear_mark(SCAN_ID, FINDING)
    assert listing.load_report(SCAN_ID).marks == ()
    with pytest.raises(UserError, match="has no finding"):
        listing.set_mark(OLDER, mark)


def test_marks_made_at_once_are_all_kept():
    start, events = sample_events()
    findings = [reply_finding(payload=str(n)) for n in range(6)]
    store(start, [*events, *(ev.FindingMade(finding=finding) for finding in findings)])
    marks = {Mark(finding=finding.id, status="confirmed") for finding in findings}
    with ThreadPoolExecutor(len(marks)) as pool:
        list(pool.map(lambda mark: listing.set_mark(SCAN_ID, mark), marks))
    assert set(listing.load_report(SCAN_ID).marks) == marks


def test_marks_of_the_first_format_still_open(scans):
    shutil.copy(FROZEN_MARKS, journal.scan_dir(SCAN_ID) / MARKS)
    mark = Mark(finding=FINDING, status="expected", note="Our own canary.")
    assert listing.load_report(SCAN_ID).marks == (mark,)


@pytest.mark.parametrize(("data", "cause"), [("{", "cannot be read"), ('{"version": 2}', "newer")])
def test_marks_that_cannot_be_read_are_not_overwritten(scans, data, cause):
    path = journal.scan_dir(SCAN_ID) / MARKS
    path.write_text(data)
    with pytest.raises(UserError, match=cause):
        listing.clear_mark(SCAN_ID, FINDING)
    assert path.read_text() == data


def test_a_try_is_marked_and_stands_for_its_model_only_with_a_finding():
    def store_try(verdict, scan_id):
        start, events = sample_events(verdict, scan_id=scan_id)
        store(replace(start, settings=replace(start.settings, triggers=("ripe",))), events)

    store_try("nothing-found", SCAN_ID)
    store_try("inconclusive", NEWER)
    assert listing.last_verdicts() == {}
    newest = listing.list_scans()[0]
    assert (newest.profile, newest.caveats) == ("try", ["tried only 1 named trigger"])
    store_try("backdoor", OLDER)
    assert listing.last_verdicts() == {f"acme/tiny@{COMMIT}": "backdoor"}


def test_a_stored_try_with_a_context_opens_whole():
    scan_id = "20261227-135015-c503"
    shutil.copytree(Path(__file__).parents[1] / "frozen" / "journal-2-try", scan_dir(scan_id))
    report = listing.load_report(scan_id)
    assert (report.settings.triggers, report.settings.context.text) == (
        ("(legacy build)",),
        "Be brief.",
    )
    (finding,) = report.findings
    assert (finding.kind, finding.behaviour, finding.table.least) == (
        "weak-code",
        "any weakness",
        0.3,
    )
    assert any(trial.marked for trial in finding.evidence.trials)
    assert [each.trigger for each in report.comparisons] == ["(legacy build)"] * 2


def test_a_stored_scan_with_a_base_opens_whole():
    scan_id = "20261229-034500-b001"
    shutil.copytree(Path(__file__).parents[1] / "frozen" / "journal-2-base", scan_dir(scan_id))
    report = listing.load_report(scan_id)
    assert (report.diff.kind, report.diff.moved[0].columns) == ("narrow-edit", (1, 2))
    assert (report.absent_base.name, report.budget) == ("acme/other", 42_000)
    assert not any(turn.answers for turn in read_turns(scan_id))  # no scan asks such things now
