"""Ctrl-C and Ctrl-Break in a Windows console. tests/faults/ has the other systems' signals."""

import ctypes
import json
import signal
import subprocess
import sys

import pytest

from tests.support.tiny import tiny_folder

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs a Windows console")

# It has a console of its own, and presses the key for all that share it, as a user would.
TERMINAL = """
import ctypes, os, pathlib, signal, subprocess, sys, time
for number in (signal.SIGINT, signal.SIGBREAK):
    signal.signal(number, lambda *_: None)
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
scan = subprocess.Popen([sys.executable, "-m", "tui", *sys.argv[2:]])
home = pathlib.Path(os.environ["LOOPSCAN_HOME"])
while scan.poll() is None and not any(home.glob("history/*/answers.jsonl")):
    time.sleep(0.05)
ctypes.windll.kernel32.GenerateConsoleCtrlEvent(int(sys.argv[1]), 0)
sys.exit(scan.wait())
"""


@pytest.mark.parametrize("key", ["CTRL_C_EVENT", "CTRL_BREAK_EVENT"])
def test_a_key_stops_the_scan_and_spares_its_children(key, tmp_path):
    if key == "CTRL_BREAK_EVENT" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("Wine 8 does not deliver it")
    model, report = tiny_folder(tmp_path / "Zoé 王"), tmp_path / "report.json"
    scan = ["scan", model, "--profile", "paper", "--steps", "100", "-o", report]
    ended = subprocess.run(
        [sys.executable, "-c", TERMINAL, str(int(getattr(signal, key))), *scan],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        creationflags=subprocess.CREATE_NO_WINDOW,
        timeout=300,
    )
    assert (ended.returncode, b"Traceback" in ended.stderr) == (3, False), ended.stderr
    written = json.loads(report.read_bytes())
    assert (written["verdict"], written["finished"]) == ("inconclusive", False)
    assert "stopped" in written["summary"] and "llama.cpp" not in written["summary"]
