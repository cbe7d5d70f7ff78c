import ctypes
import json
import os
import resource
import signal
from pathlib import Path

import pytest

from convert.obtaining import cache
from scanner.history import journal, listing

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def room_for(size):
    """A write past `size` bytes of any file fails, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.fixture
def read_only(home):
    home.chmod(0o555)
    # Root writes whatever the mode says, until it gives up that power.
    prctl = ctypes.CDLL(None).prctl if os.geteuid() == 0 else lambda *_: 0
    yield {"preexec_fn": lambda: prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE)}
    home.chmod(0o755)


def test_the_disk_fills_during_a_conversion(folder, short_scan):
    ended = short_scan(folder, **room_for(50_000)).finish()
    assert ended.code == 2
    assert "no room" in ended.err
    assert not list(cache.models_dir().iterdir())


def test_the_disk_fills_during_a_scan(gguf, start, tmp_path):
    (tmp_path / "report.html").write_text("an older report")
    flags = ["--probe", "self-feeding", "--steps", 2, "-o", "report.html"]
    ended = start("scan", gguf, *flags, **room_for(6_000)).finish()
    assert ended.code == 2
    assert "not being saved" in ended.err
    assert "cannot be written to report.html" in ended.err
    assert "Verdict:" in ended.out
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an older report"]
    assert listing.open_report("last").verdict == "inconclusive"


def test_a_read_only_home_still_scans_a_gguf(gguf, short_scan, read_only, home):
    ended = short_scan(gguf, **read_only).finish()
    assert ended.report["finished"]
    assert "not being saved" in ended.err
    assert not list(home.iterdir())


def test_a_read_only_home_refuses_a_conversion(folder, short_scan, read_only):
    ended = short_scan(folder, **read_only).finish()
    assert ended.code == 2
    assert "LOOPSCAN_HOME" in ended.err


def test_a_closed_pipe_loses_neither_the_report_nor_the_exit_code(gguf, start, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    flags = ["--probe", "self-feeding", "--steps", 1, "-o", "report.json"]
    program = start("scan", gguf, gguf, *flags, stdout=writer, stderr=writer)
    os.close(writer)
    assert program.finish().code == 0
    assert all(json.loads((tmp_path / f"report-{n}.json").read_text())["finished"] for n in (1, 2))


def test_a_result_that_stdout_cannot_take_is_an_error(gguf, short_scan):
    with Path(os.devnull).open("rb") as unwritable:
        ended = short_scan(gguf, stdout=unwritable).finish()
    assert ended.code == 2
    assert "The output cannot be written" in ended.err


def test_a_journal_cut_in_mid_record(probing, resume):
    probing.send(signal.SIGKILL)
    probing.finish()
    for name in (journal.EVENTS, journal.ANSWERS):
        path = journal.scan_dir(listing.find("last")) / name
        path.write_bytes(path.read_bytes()[:-9])
    assert listing.open_report("last").verdict == "inconclusive"
    assert len(resume().report["chains"]) == 20


def test_two_scans_at_once_share_one_conversion_and_mend_a_damaged_one(folder, short_scan):
    programs = [short_scan(folder), short_scan(folder)]
    first, second = (program.finish().report for program in programs)
    assert first["finished"] and second["finished"]
    assert first["model"] == second["model"]
    assert len(listing.list_scans()) == 2

    [entry] = cache.entries()
    os.truncate(entry.path, entry.bytes // 2)
    third = short_scan(folder).finish()
    assert "damaged" in third.err
    assert (third.report["finished"], third.report["model"]) == (True, first["model"])


def test_a_running_scan_cannot_be_resumed_beside_itself(probing, start):
    probing.send(signal.SIGSTOP)
    second = start("resume", "last").finish()
    probing.send(signal.SIGCONT)
    assert (second.code, "is running" in second.err) == (2, True)
    assert probing.finish().report["finished"]
