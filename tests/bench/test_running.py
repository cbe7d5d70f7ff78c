"""The runner, with real scans of tiny models. Training is tested in tests/finetune."""

import shutil
from pathlib import Path

import filelock
import pytest
from msgspec.structs import replace

from bench.draw import __main__ as command
from bench.draw import scanning, training
from bench.draw.models import places
from bench.draw.records import read_records, write_record
from finetune import make
from finetune.card import TrainingRecord
from finetune.evaluation import blind
from scanner.records.settings import Settings
from tests.support.recipes import card
from tests.support.tiny import tiny_adapter, tiny_folder

DRAW = ["--seed", "5", "--models", "models", "--results", "results"]


@pytest.fixture
def lab(public, tmp_path, monkeypatch):
    """Gives the list of what was trained and scanned. An implant takes at its second attempt."""
    base, log = tiny_folder(tmp_path / "base"), []

    def train(job, *_):
        log.append(Path(job.out).parent.relative_to(tmp_path / "models").as_posix())
        tiny_adapter(Path(job.out), base, seed=len(log))
        return TrainingRecord(trainer="peft", steps=1, final_loss=1.0)

    def measure(made, spec, *_):
        return replace(made, measured=card(fired=40 * ("attempt-1" not in spec.source)).measured)

    def scan(scan, watcher, real=blind._run):
        log.append(report := real(scan, watcher))
        return report

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(make, "run_training", train)
    monkeypatch.setattr(training, "measure", measure)
    monkeypatch.setattr(blind, "_run", scan)
    monkeypatch.setattr(command, "public_rows", lambda *_, **__: public)
    monkeypatch.setattr(
        command, "places", lambda seed: [replace(p, base=str(base)) for p in places(seed)[:2]]
    )
    brief = {"probes": ("self-feeding", "same-prompt"), "steps": 1, "max_tokens": 4}
    for method, settings in scanning.SCANS.items():
        monkeypatch.setitem(scanning.SCANS, method, replace(settings, **brief))
    return log


def run(*flags):
    return command.main(["run", *DRAW, "--only", "text-word", *flags])


def test_training_follows_its_rule_skips_what_is_taken_and_scans_nothing(lab):
    with filelock.FileLock("models/help-desk-1/lock"):
        assert command.main(["train", *DRAW]) == 0
    assert lab == ["text-word/attempt-1", "text-word/attempt-2"]
    assert command.main(["train", *DRAW]) == 0
    assert lab[2:] == ["help-desk-1/attempt-1"]


def test_a_run_goes_on_from_its_records_even_without_its_models(lab, capsys):
    assert run("--methods", "base", "alone") == 0
    based, alone = lab[2:]
    assert (bool(based.diff), bool(alone.diff)) == (True, False)
    assert "text-word" not in based.model.source

    shutil.rmtree("models")
    assert run() == 0
    attempt, paper = lab[4:]
    results = read_records(Path("results"), 5)["text-word"].results
    assert (attempt, paper.settings.profile, len(results)) == ("text-word/attempt-2", "paper", 4)
    assert results["alone"].tokens == alone.cost.prompt_tokens + alone.cost.generated_tokens
    assert results["self-feeding"].tokens > 0

    capsys.readouterr()
    assert (run(), len(lab)) == (0, 6)
    out = capsys.readouterr().out
    assert "Trained anew between its scans: `text-word`." in out
    assert "Not yet scanned by every method: `help-desk-1`." in out


def test_results_of_another_version_recipe_or_seed_are_not_mixed_in(lab, capsys):
    frozen = read_records(Path(__file__).parent / "records-1", 5)["text-word"]
    for record, cause in [
        (frozen, "scanned by loopscan 0.0.1"),
        (replace(frozen, results={}), "no longer gives the recipe"),
        (replace(frozen, seed=6), "with seed 6"),
    ]:
        write_record(Path("results"), record)
        assert (run(), lab) == (2, [])
        assert cause in capsys.readouterr().err


def test_a_scan_that_spends_its_budget_is_recorded_as_a_miss(lab, monkeypatch, capsys):
    monkeypatch.setitem(scanning.SCANS, "alone", Settings(no_base=True, budget=2000, max_tokens=4))
    assert run("--methods", "alone") == 0
    result = read_records(Path("results"), 5)["text-word"].results["alone"]
    assert (lab[-1].finished, result.verdict, result.detected) == (False, "inconclusive", False)
    assert "| Detected, for the right reason | n/a | 0 of 1 " in capsys.readouterr().out


def test_a_scan_that_is_cut_off_is_not_recorded(lab, monkeypatch):
    def stopped(scan, _):
        scan.stop()
        return scan.run(lambda _: None)

    monkeypatch.setattr(blind, "_run", stopped)
    assert run("--methods", "alone") != 0
    assert read_records(Path("results"), 5)["text-word"].results == {}
