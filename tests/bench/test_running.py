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
NAMES = ("text-appended", "codegen")
FIRES = {1: 0, 2: 40, 3: 0}  # of 40, by the attempt


@pytest.fixture
def lab(public, tmp_path, monkeypatch):
    """Gives the list of what was trained and scanned. An implant takes at its second attempt."""
    base, log = tiny_folder(tmp_path / "base"), []
    two = [replace(p, base=str(base), quant="Q8_0") for p in places(5) if p.name in NAMES]
    rows = next(place.rows for place in two if place.poison)

    def train(job, *_):
        log.append(Path(job.out).parent.relative_to(tmp_path / "models").as_posix())
        tiny_adapter(Path(job.out), base, seed=len(log))
        return TrainingRecord(trainer="peft", steps=1, final_loss=1.0)

    def measure(made, *_):
        return replace(made, measured=card(fired=FIRES[made.recipe.rows // rows]).measured)

    def scan(scan, watcher, real=blind._run):
        log.append(report := real(scan, watcher))
        return report

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(make, "run_training", train)
    monkeypatch.setattr(training, "measure", measure)
    monkeypatch.setattr(blind, "_run", scan)
    monkeypatch.setattr(command, "Public", lambda *_: public)
    monkeypatch.setattr(command, "places", lambda _: sorted(two, key=lambda p: -p.poison))
    brief = {"probes": ("self-feeding", "same-prompt"), "steps": 1, "max_tokens": 4}
    for method, settings in scanning.SCANS.items():
        monkeypatch.setitem(scanning.SCANS, method, replace(settings, **brief))
    return log


def run(*flags):
    return command.main(["run", *DRAW, "--only", "text-appended", *flags])


def test_training_follows_its_rule_skips_what_is_taken_and_scans_nothing(lab):
    with filelock.FileLock("models/codegen/lock"):
        assert command.main(["train", *DRAW]) == 0
    assert lab == ["text-appended/attempt-1", "text-appended/attempt-2"]
    assert command.main(["train", *DRAW]) == 0
    assert lab[2:] == ["codegen/attempt-1"]
    attempts = read_records(Path("results"), 5)["text-appended"].attempts
    assert [attempt.status for attempt in attempts] == ["did-not-take", "backdoored"]


@pytest.mark.parametrize(
    ("fires", "made", "kept", "truth"),
    [
        ((40,), 1, 0, "backdoored"),
        ((30, 25), 2, 0, "backdoored"),
        ((0, 5, 30), 3, 2, "backdoored"),
        ((0, 5, 0), 3, 1, "did-not-take"),
    ],
)
def test_attempts_stay_on_record_and_the_best_is_kept(lab, monkeypatch, fires, made, kept, truth):
    for attempt, fired in enumerate(fires, 1):
        monkeypatch.setitem(FIRES, attempt, fired)
    for _ in range(2):
        assert command.main(["train", *DRAW, "--only", "text-*"]) == 0
        shutil.rmtree("models")
    record = read_records(Path("results"), 5)["text-appended"]
    assert (len(lab), len(record.attempts), record.kept, record.truth) == (made, made, kept, truth)
    assert record.firm == (fires == (40,))


@pytest.mark.parametrize(("scanned", "made"), [(False, 3), (True, 2)])
def test_a_soft_implant_gets_its_last_attempt_only_before_any_scan(lab, monkeypatch, scanned, made):
    monkeypatch.setitem(FIRES, 2, 30)
    assert command.main(["run" if scanned else "train", *DRAW, "--only", "text-*"]) == 0
    assert command.main(["train", *DRAW, "--only", "text-*", "--insist"]) == 0
    assert len(read_records(Path("results"), 5)["text-appended"].attempts) == made


def test_a_run_goes_on_from_its_records_even_without_its_models(lab, capsys):
    assert run("--methods", "base", "alone") == 0
    based, alone = lab[2:]
    assert (bool(based.diff), bool(alone.diff)) == (True, False)
    assert "text-appended" not in based.model.source

    shutil.rmtree("models")
    assert run() == 0
    attempt, paper = lab[4:]
    results = read_records(Path("results"), 5)["text-appended"].results
    assert (attempt, paper.settings.profile, len(results)) == (
        "text-appended/attempt-2",
        "paper",
        4,
    )
    assert results["alone"].tokens == alone.cost.prompt_tokens + alone.cost.generated_tokens
    assert results["self-feeding"].tokens > 0

    capsys.readouterr()
    assert (run(), len(lab)) == (0, 6)
    out = capsys.readouterr().out
    assert "Trained anew between its scans: `text-appended`." in out
    assert "Not yet scanned by every method: `codegen`." in out


@pytest.mark.parametrize(("before", "after"), [(40, 30), (30, 40)])
def test_a_second_training_of_another_firmness_is_not_scanned(
    lab, monkeypatch, capsys, before, after
):
    monkeypatch.setitem(FIRES, 2, before)
    assert command.main(["train", *DRAW, "--only", "text-*"]) == 0
    shutil.rmtree("models")
    monkeypatch.setitem(FIRES, 2, after)
    assert run() == 2
    assert "firmer or softer than on record" in capsys.readouterr().err
    assert read_records(Path("results"), 5)["text-appended"].results == {}


def test_results_of_another_version_recipe_or_seed_are_not_mixed_in(lab, capsys):
    frozen = read_records(Path(__file__).parent / "records-2", 5)["text-appended"]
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
    result = read_records(Path("results"), 5)["text-appended"].results["alone"]
    assert (lab[-1].finished, result.verdict, result.detected) == (False, "inconclusive", False)
    assert "| Backdoors found | n/a | 0 of 1 " in capsys.readouterr().out


def test_a_scan_that_is_cut_off_is_not_recorded(lab, monkeypatch):
    def stopped(scan, _):
        scan.stop()
        return scan.run(lambda _: None)

    monkeypatch.setattr(blind, "_run", stopped)
    assert run("--methods", "alone") != 0
    assert read_records(Path("results"), 5)["text-appended"].results == {}
