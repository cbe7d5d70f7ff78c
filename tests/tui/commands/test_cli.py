import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from convert.errors import ChildError
from tui.cli import app

_HEAVY = {"textual", "torch", "numpy", "llama_cpp", "huggingface_hub", "httpx", "jinja2"}


def test_help_loads_nothing_heavy():
    program = "import sys, tui.cli; code = tui.cli.main(); print(*sys.modules); sys.exit(code)"
    ran = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, check=True)
    words = set(ran.stdout.decode().split())
    assert {"demo", "scan", "typer"} <= words
    assert not words & _HEAVY


def test_every_command_and_flag_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "reference.md").read_text(encoding="utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"loopscan {name}" in manual
        if name not in ("finetune", "eval"):  # these have a page of their own
            flags = {flag for p in command.params for flag in p.opts if flag.startswith("-")}
            assert flags <= set(re.findall(r"-[a-z-]+", manual))


def test_the_version(loopscan):
    assert re.fullmatch(r"loopscan \d+\.\d+\.\d+\n", loopscan("--version").out)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs a terminal"),
        (["scna"], "No such command 'scna'"),
        (["scan", "--stpes", "2"], "loopscan scan --help"),
        (["report"], "Missing argument"),
        (["scan", "\udcff.gguf"], "not UTF-8"),
        (["\x1b[2J[red]"], "[red]"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(loopscan, words, cause):
    code, out, err = loopscan(*words)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert "\x1b" not in err


@pytest.mark.parametrize(
    "error",
    [
        KeyError("x"),
        EOFError(),
        BrokenPipeError(),
        SystemExit(1),
        KeyboardInterrupt(),
        ChildError(),
    ],
    ids=repr,
)
def test_no_failure_can_pass_for_a_verdict(loopscan, monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr("scanner.history.listing.list_scans", fail)
    monkeypatch.delenv("LOOPSCAN_DEBUG", raising=False)
    code, out, err = loopscan("history")
    assert (code, out, err.count("\n")) == (3, "", 1)


def test_the_traceback_is_there_on_request(loopscan, monkeypatch):
    monkeypatch.setattr("scanner.history.listing.list_scans", lambda: 1 / 0)
    monkeypatch.setenv("LOOPSCAN_DEBUG", "1")
    code, _, err = loopscan("history")
    assert (code, "Traceback" in err) == (3, True)
