"""The command's side of a try. Its plan is tested with the scanner."""

import shlex

import pytest
from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.records.settings import Settings
from scanner.report.repeat import repeat_command
from tests.support.reports import sample_report
from tui.config import settings_path


@pytest.fixture
def started(monkeypatch):
    scans = []
    monkeypatch.setattr(
        "tui.commands.running.run_scans", lambda _, made, *a, **k: scans.extend(made) or 0
    )
    return scans


def test_a_try_is_a_standard_scan_of_its_triggers_and_can_be_repeated(loopscan, gguf, started):
    settings_path().parent.mkdir()
    settings_path().write_text("profile = 'paper'\nsteps = 2\ntop_k = 3\nthreads = 1")
    words = ["--trigger", "it's ripe", "--trigger=-x", "--trigger", "it's ripe", "--seed", 4]
    assert loopscan("try", gguf, *words)[0] == 0
    [scan] = started
    expected = Settings(triggers=("it's ripe", "-x"), seed=4, threads=1, date=scan.settings.date)
    assert (scan.spec.source, scan.settings) == (str(gguf), expected)
    report = replace(sample_report(), model=ModelInfo(source=str(gguf)), settings=scan.settings)
    loopscan(*shlex.split(repeat_command(report))[1:])
    assert started[1].settings == replace(expected, date=started[1].settings.date)


@pytest.mark.parametrize(
    ("triggers", "said"),
    [
        ([], "No trigger"),
        (["a", " "], "is blank"),
        (range(11), "limit is 10"),
        (["a" * 501], "limit is 500"),
    ],
)
def test_bad_triggers_are_refused_before_the_start(loopscan, gguf, started, triggers, said):
    code, _, err = loopscan("try", gguf, *(f"--trigger={text}" for text in triggers))
    assert code == 2 and said in err and not started
