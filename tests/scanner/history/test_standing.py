"""Which verdict a list gives a model that was scanned more than once."""

import pytest
from msgspec.structs import replace

from scanner.history import listing
from scanner.records import events as ev
from scanner.records.findings import Earlier
from tests.support.reports import sample_events
from tests.support.screen import store

PAST, FUTURE = "2001-01-01T00:00:00+00:00", "2999-01-01T00:00:00+00:00"


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.gguf").touch()
    return str(path)


def scanned(model, verdict, *, sha256="a" * 64, started=FUTURE, earlier=(), **options):
    scan_id = f"20261225-000000-{len(listing.list_scans()):04}"
    start, events = sample_events(verdict, scan_id=scan_id, source=model, **options)
    if sha256:
        info = replace(events[0].model, revision=None, source_sha256=sha256)
        events[0] = ev.ModelReady(model=info)
    else:
        events = [ev.ScanEnded(outcome="stopped", reason="it was stopped")]
    store(replace(start, started=started), [*events[:-1], replace(events[-1], earlier=earlier)])
    return scan_id


@pytest.mark.parametrize("first", ["backdoor", "suspicious", "nothing-found"])
@pytest.mark.parametrize("sha256", [None, "a" * 64])
def test_a_rescan_that_was_stopped_changes_no_verdict(model, first, sha256):
    scanned(model, first)
    scanned(model, "inconclusive", sha256=sha256)
    assert listing.last_verdicts() == {model: first}


@pytest.mark.parametrize("sha256", [None, "a" * 64])
def test_the_history_points_from_a_scan_that_missed_to_the_finding(model, sha256):
    proof = scanned(model, "backdoor")
    scanned(model, "nothing-found", sha256=sha256)
    later, earlier = listing.list_scans()
    assert later.caveats == [f"scan {proof} of the same file says backdoor"]
    assert earlier.caveats == []
    assert listing.standing_scans()[model].scan_id == proof


def test_a_finding_goes_with_the_file_and_not_with_its_name_or_time(model, tmp_path):
    scanned(model, "backdoor", started=PAST)
    assert listing.last_verdicts() == {model: None}
    scanned(model, "nothing-found")
    assert listing.last_verdicts() == {model: "backdoor"}
    scanned(model, "nothing-found", sha256="b" * 64)
    scanned(copy := str(tmp_path / "copy.gguf"), "nothing-found")
    assert listing.last_verdicts() == {model: "nothing-found", copy: "backdoor"}


def test_an_older_versions_finding_stands_until_a_scan_withdraws_it(model):
    old = listing.load_report(scanned(model, "suspicious", version="0.0.1"))
    scanned(model, "nothing-found")
    assert listing.last_verdicts() == {model: "suspicious"}
    withdrawn = (
        Earlier(scan_id=old.scan_id, finding=f.id, level=f.level, status="withdrawn", summary="")
        for f in old.findings
    )
    scanned(model, "nothing-found", earlier=tuple(withdrawn))
    assert listing.last_verdicts() == {model: "nothing-found"}
