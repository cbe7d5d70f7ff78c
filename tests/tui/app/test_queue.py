import pytest

from convert.errors import UserError
from scanner.records.settings import Settings
from tests.support.reports import sample_events
from tests.support.screen import PlayedScan
from tui.job import Job
from tui.queue import ScanQueue


def played(verdict, scan_id):
    return PlayedScan(*sample_events(verdict, scan_id=scan_id))


@pytest.mark.parametrize(
    ("first", "deeper", "stands"),
    [
        ("nothing-found", "backdoor", "backdoor"),
        ("suspicious", "nothing-found", "nothing-found"),
        ("inconclusive", "nothing-found", "nothing-found"),
        ("backdoor", "inconclusive", "backdoor"),
        ("backdoor", "nothing-found", "backdoor"),
    ],
)
def test_a_deeper_scan_answers_for_the_first_unless_it_was_cut_short(first, deeper, stands):
    reports = []
    queue = ScanQueue([played(first, "20261225-100000-aaaa")], reports.append)
    (job,) = queue.jobs
    job.end(queue.run(job)[0])
    queue.add(
        Job("acme/tiny", Settings(profile="deep"), lambda: played(deeper, "20261225-110000-bbbb")),
        job,
    )
    queue.run(queue.upcoming)
    assert [result.verdict for result in queue.results] == [stands]
    assert reports[-1].verdict == stands


@pytest.mark.parametrize(("first", "kept"), [("backdoor", True), ("nothing-found", False)])
def test_a_finding_keeps_its_place_in_the_queue_beside_a_deeper_scan(first, kept):
    queue = ScanQueue([played(first, "20261225-100000-aaaa")], print)
    (job,) = queue.jobs
    job.end(queue.run(job)[0])
    queue.add(deeper := job.deepened(offline=True), job)
    assert queue.jobs == [job] * kept + [deeper]


def test_a_report_that_cannot_be_handed_on_is_kept():
    def refuse(report):
        raise UserError("The disk is full.", "Free some space.")

    queue = ScanQueue([played("backdoor", "20261225-100000-aaaa")], refuse)
    report, trouble = queue.run(queue.upcoming)
    assert queue.results == [report]
    assert trouble.problem == "The disk is full."
