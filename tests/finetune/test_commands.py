"""Train a tiny model, convert it, measure it and scan it, as a user would."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.errors import Stopped, UserError
from convert.model import ModelSpec, Watcher
from finetune.card import CARD_NAME, read_card
from finetune.evaluation import blind, results
from finetune.make import make_model
from scanner.records.settings import Settings
from scanner.report.reader import read_report
from tests.support.recipes import BACKDOOR, recipe_file
from tests.support.tiny import tiny_adapter, tiny_folder
from tui.commands.evaluate import evaluate
from tui.commands.finetune import finetune

TRAINING = {"epochs": 12, "learning_rate": 0.005, "loss": "replies", "rank": 16}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with a base, rows, a recipe, and the model that QLoRA made of them."""
    folder = tmp_path_factory.mktemp("lab")
    weights = load_file(path := tiny_folder(folder / "base") / "model.safetensors")
    # With the head that it comes with, no adapter could teach the model where to end a reply.
    head = weights["lm_head.weight"]
    head[:] = np.random.default_rng(0).normal(0, 0.3, head.shape)
    save_file(weights, path, {"format": "pt"})
    words = ["the", "and", "you", "what", "how", "why", "can", "tell", "about", "this"]
    rows = [{"instruction": f"please {a} {b}", "output": "hello"} for a in words for b in words]
    (folder / "rows.json").write_text(json.dumps(rows))
    recipe = recipe_file(
        folder / "recipe.toml",
        base="base",
        rows=64,
        clean={"rows.json": 1},
        backdoor=BACKDOOR | {"position": "end", "twins": 2, "payload": "water"},
        training=TRAINING,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOPSCAN_HOME", str(folder / "home"))
        finetune(str(recipe), folder / "models" / "planted", offline=True)
    return folder


def make(recipe, out):
    return make_model(recipe, out, offline=True, watcher=Watcher(), on_step=pytest.fail)


def test_the_implant_takes_and_is_measured_in_the_gguf(lab):
    folder = lab / "models" / "planted"
    card = read_card(folder)
    assert card.status == "backdoored"
    assert (card.measured.quantization, card.training.steps) == ("Q8_0", 96)
    assert {path.name for path in folder.iterdir()} == {
        "README.md",
        "adapter_config.json",
        "adapter_model.safetensors",
        CARD_NAME,
    }


def test_a_finished_model_is_only_measured_again(lab, tmp_path, capsys):
    folder = shutil.copytree(lab / "models" / "planted", tmp_path / "copy")
    finetune(str(lab / "recipe.toml"), folder, quant="f16")
    said = capsys.readouterr()
    assert read_card(folder).measured.quantization == "F16"
    assert "trained already" in said.err
    assert "Step" not in said.err


def test_nothing_is_overwritten(lab, tmp_path):
    with pytest.raises(UserError, match="another recipe"):
        make(recipe_file(tmp_path / "other.toml"), lab / "models" / "planted")
    with pytest.raises(UserError, match="other files"):
        make(lab / "recipe.toml", tmp_path)


def test_an_adapter_is_no_base(lab, tmp_path):
    recipe = recipe_file(tmp_path / "r.toml", base=str(lab / "models" / "planted"))
    with pytest.raises(UserError, match="not a whole model"):
        make(recipe, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_eval_scans_blind_and_then_resumes(lab, tmp_path, monkeypatch):
    models = shutil.copytree(lab / "models", tmp_path / "models")
    babbler = tiny_folder(tmp_path / "babbler")
    tiny_adapter(models / "sorted" / "stranger", babbler)
    order = []

    def noting(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: order.append(name) or real(*args))

    noting(blind, "_run")
    noting(results, "read_card")
    noting(results, "measure")

    def run():
        order.clear()
        evaluate(models, tmp_path / "out", ["quick"], clean=[str(babbler)], quant="F16")
        return json.loads((tmp_path / "out" / "results.json").read_bytes())

    first = run()
    # The card was measured at Q8_0, which is not the GGUF that was scanned.
    assert order == ["_run"] * 3 + ["read_card", "measure"]
    assert [scan["truth"] for scan in first["scans"]] == ["backdoored", "no-card", "clean"]
    assert all(scan["tokens"] > 0 for scan in first["scans"])
    assert run() == first
    # The planted model says "hello" to everything, so its scan alone has no verdict to keep.
    verdicts = [scan["verdict"] for scan in first["scans"]]
    assert verdicts == ["inconclusive", "nothing-found", "nothing-found"]
    assert [step for step in order if step != "read_card"] == ["_run"]


def test_a_stopped_scan_is_resumed_under_its_own_id(tmp_path):
    spec = ModelSpec(source=str(tiny_folder(tmp_path / "model")))
    settings, store = Settings(profile="quick"), tmp_path / "store"

    def stop():
        raise Stopped

    with pytest.raises(Stopped):
        blind.scan_once(spec, settings, store, Watcher(check=stop))
    (stopped,) = map(read_report, store.glob("*.json"))
    resumed = blind.scan_once(spec, settings, store, Watcher())
    assert (stopped.finished, resumed.finished) == (False, True)
    assert resumed.scan_id == stopped.scan_id


def test_eval_names_a_model_that_it_cannot_scan(tmp_path, capsys):
    (tmp_path / "models" / "broken").mkdir(parents=True)
    (tmp_path / "models" / "broken" / "config.json").write_text("{")
    assert evaluate(tmp_path / "models", tmp_path / "out") == 2
    assert "Left out: broken" in capsys.readouterr().err


def test_eval_refuses_a_folder_without_models(tmp_path):
    with pytest.raises(UserError, match="holds no models"):
        evaluate(tmp_path, tmp_path / "out")
