"""The real program on a pseudo-terminal."""

import json
import re
import signal
import subprocess
import sys

import psutil
import pytest

pytest.importorskip("termios")

from tests.support.terminal import Terminal

COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:3[0-8]|4[0-8]|9[0-7])(?:;\d+)*m")


@pytest.mark.parametrize("how", ["ctrl-c", "sigterm"])
def test_ending_the_app_in_mid_scan_still_writes_the_report(how, tiny, desk):
    words = ("scan", str(tiny), "--profile", "paper", "--steps", "1000", "-o", "report.json")
    with Terminal("-m", "tui", *words, rows=24, columns=80) as terminal:
        terminal.wait_for("▪")
        if how == "ctrl-c":
            terminal.press("\x03")
        else:
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.finish() == 3
    assert b"Traceback" not in terminal.output
    assert b"\x1b[?1049l" in terminal.output, "the terminal was left on the app's screen"
    assert json.loads((desk / "report.json").read_text())["verdict"] == "inconclusive"


@pytest.mark.parametrize("sighup", [True, False])
def test_closing_the_terminal_stops_each_scan_and_writes_its_report(sighup, tiny, desk):
    words = ("scan", str(tiny), str(tiny), "--profile", "paper", "--steps", "1000", "-o", "r.json")
    with Terminal("-m", "tui", *words, rows=24, columns=80) as terminal:
        terminal.wait_for("▪")
        # The grid's legend has that cell too, and may be drawn before the scan starts a child.
        program = psutil.Process(terminal.process.pid)
        terminal.wait_until(program.children)
        children = program.children(recursive=True)
        terminal.hang_up()
        if sighup:
            terminal.process.send_signal(signal.SIGHUP)
        assert terminal.process.wait(120) == 3
    assert children and not psutil.wait_procs(children, timeout=60)[1]
    for name in ("r-1.json", "r-2.json"):
        assert json.loads((desk / name).read_text())["verdict"] == "inconclusive"


@pytest.mark.parametrize("no_color", [True, False])
def test_no_color_leaves_the_colours_to_the_terminal(no_color, monkeypatch):
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    with Terminal("-m", "tui", rows=24, columns=80) as terminal:
        terminal.wait_for("No models were found")
        terminal.press("no/such\x14")  # Ctrl-T
        terminal.wait_for("How much time")
        terminal.press("\x11")  # Ctrl-Q
        assert terminal.finish() == 0
    assert bool(COLOUR.search(terminal.output)) != no_color


def test_the_first_frame_needs_neither_the_converter_nor_the_scanner():
    program = "import sys, tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "tui.screens.picker" in loaded
    assert not {"numpy", "jinja2", "huggingface_hub", "llama_cpp", "scanner.scan"} & set(loaded)
