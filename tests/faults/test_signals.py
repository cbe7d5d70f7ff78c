import json
import os
import pty
import signal
import threading
from contextlib import suppress

import pytest

from convert.obtaining import cache

each_signal = pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)


def interrupt(program, number, folder):
    program.send(number)
    ended = program.finish()
    if number == signal.SIGKILL:
        assert ended.code == -number
        return
    written = json.loads((folder / "report.json").read_text())
    assert (ended.code, written["verdict"], written["finished"]) == (3, "inconclusive", False)
    assert ended.report == written


def half_written():
    return list(cache.models_dir().glob("*.partial/*"))


@each_signal
def test_during_a_download(number, hub, short_scan, start, tmp_path):
    hub.faults["model.safetensors"] = ["stall"]
    program = short_scan("acme/tiny", "--quant", "F16", "-o", "report.json")
    program.until(hub.stalled.is_set)
    interrupt(program, number, tmp_path)
    assert not cache.entries()
    if number == signal.SIGKILL:
        again = short_scan("acme/tiny", "--quant", "F16")
    else:
        asked = len(hub.requests)
        assert start("resume", "last", "--offline").finish().code == 2
        assert len(hub.requests) == asked
        again = start("resume", "last", "--json")
    assert again.finish().report["verdict"] == "nothing-found"
    assert hub.downloads.count("tokenizer.json") == 1


@each_signal
def test_during_a_conversion(number, folder, long_scan, start, tmp_path):
    program = long_scan(folder, "-o", "report.json")
    program.until(half_written)
    interrupt(program, number, tmp_path)
    assert not half_written()
    assert start("convert", folder, "-o", "tiny.gguf").finish().code == 0
    assert len(list(cache.models_dir().iterdir())) == len(cache.entries()) == 1


@each_signal
def test_during_a_scan(number, probing, resume, start, tmp_path):
    interrupt(probing, number, tmp_path)
    assert start("report", "last", "--json").finish().report["verdict"] == "inconclusive"
    assert resume().report["verdict"] == "nothing-found"


def test_one_signal_stops_every_model_and_each_has_its_report(long_scan, gguf, home, tmp_path):
    program = long_scan(gguf, gguf, "-o", "report.json")
    program.until(lambda: any(home.glob("history/*/answers.jsonl")))
    program.send(signal.SIGINT)
    assert program.finish().code == 3
    reports = [json.loads((tmp_path / f"report-{n}.json").read_text()) for n in (1, 2)]
    assert [report["verdict"] for report in reports] == ["inconclusive"] * 2
    assert reports[0]["scan_id"] != reports[1]["scan_id"]


def test_convert_stops_without_leaving_its_file(folder, start, tmp_path):
    program = start("convert", folder, "-o", "tiny.gguf")
    program.until(half_written)
    program.send(signal.SIGTERM)
    assert program.finish().code == 3
    assert not half_written()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("hung_up", [True, False])
def test_plain_lines_outlive_their_terminal(hung_up, start, gguf, home, tmp_path, monkeypatch):
    """With no SIGHUP, as under nohup, the scan goes on to its end."""
    monkeypatch.setenv("TERM", "xterm-256color")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)

    def has_begun():
        with suppress(OSError):
            os.read(ours, 65_536)
        return any(home.glob("history/*/answers.jsonl"))

    flags = ["--probe", "self-feeding", "--profile", "paper", "--steps", 1000 if hung_up else 5]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    program = start("scan", gguf, *flags, "--plain", "-o", "report.json", **streams)
    signal.signal(signal.SIGHUP, inherited)
    os.close(theirs)
    program.until(has_begun)
    os.close(ours)
    if hung_up:
        program.send(signal.SIGHUP)
    assert program.finish().code == (3 if hung_up else 0)
    assert json.loads((tmp_path / "report.json").read_text())["finished"] != hung_up


def test_on_the_live_screen(start, gguf, home, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    ours, theirs = pty.openpty()
    drawn = bytearray()

    def watch():
        with suppress(OSError):
            while data := os.read(ours, 65_536):
                drawn.extend(data)

    flags = ["--profile", "paper", "--steps", 1000, "-o", "report.json"]
    program = start("scan", gguf, *flags, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    program.until(lambda: any(home.glob("history/*/answers.jsonl")))
    program.send(signal.SIGTERM)
    assert program.finish().code == 3
    watcher.join()
    os.close(ours)
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "inconclusive"
    _, left_the_screen, after = bytes(drawn).rpartition(b"\x1b[?1049l")
    assert left_the_screen and b"inconclusive" in after and b"Traceback" not in drawn
