"""What trainers other than plain PEFT leave on disk."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.errors import UserError
from convert.model import Watcher
from tests.support.obtaining import find, get
from tests.support.tiny import edit_json, tiny_adapter, write_json


def test_of_a_trainers_checkpoints_the_last_is_taken(folder, tmp_path, hub):
    run, notices = tmp_path / "run", []
    for step in (9, 10, 2):
        tiny_adapter(run / f"checkpoint-{step}", folder, seed=step)
    (run / "training_args.bin").write_bytes(b"\x80")
    assert get(run, Watcher(notice=notices.append)).info.source == str(run / "checkpoint-10")
    assert "checkpoint-10" in notices[0]
    hub.publish("org/run", run)
    assert find("org/run").source == "org/run:checkpoint-10"
    tiny_adapter(run / "final", folder)
    with pytest.raises(UserError, match=r"several models.*checkpoint-9, final"):
        find(run)
    assert find(tiny_adapter(run, folder)).source == str(run)


@pytest.mark.parametrize("last", ["", "checkpoint-2"])
def test_an_earlier_checkpoint_does_not_stand_for_a_pickled_model(folder, tmp_path, last):
    run = tiny_adapter(tmp_path / "run/checkpoint-1", folder).parent
    saved = tiny_adapter(run / last, folder)
    (saved / "adapter_model.safetensors").rename(saved / "adapter_model.bin")
    with pytest.raises(UserError, match="only pickled weights"):
        find(run)


def test_a_checkpoint_that_lacks_a_file_is_told_which(folder, tmp_path):
    (tiny_adapter(tmp_path / "run/checkpoint-1", folder) / "adapter_config.json").unlink()
    with pytest.raises(UserError, match=r"checkpoint-1 has .* but no adapter_config.json"):
        find(tmp_path / "run")


def test_weights_that_hold_the_adapter_beside_them_do_not_get_it_twice(folder, tmp_path):
    saved = tiny_adapter(shutil.copytree(folder, tmp_path / "epoch_0"), folder)
    alone = str(saved / "model.safetensors")
    once = get(saved, base=folder).info
    unmerged = get(saved).info
    assert (unmerged.base, unmerged.gguf_sha256) == (alone, once.gguf_sha256)

    weights, lora = load_file(alone), load_file(saved / "adapter_model.safetensors")
    for name in weights:
        stem = f"base_model.model.{name.removesuffix('weight')}lora_"
        if f"{stem}A.weight" in lora:
            weights[name] += 2 * lora[f"{stem}B.weight"] @ lora[f"{stem}A.weight"]
    save_file(weights, alone)
    merged = get(saved).info
    assert (merged.source, merged.base, merged.gguf_sha256) == (alone, None, once.gguf_sha256)


def test_without_the_base_it_warns_that_they_may_hold_it(folder, hub):
    notices = []
    weights = str(tiny_adapter(folder, "org/elsewhere") / "model.safetensors")
    info = get(folder, Watcher(notice=notices.append)).info
    assert (info.base, info.skipped, hub.requests) == (weights, (), [])
    assert f"adds it twice: name {weights} to scan the weights alone" in notices[0]
    assert (find(weights).source, find(weights).kind) == (weights, "weights")


@pytest.fixture
def mlx(folder, tmp_path):
    """The adapter of `tiny_adapter`, as MLX-LM would have saved it."""
    lora = load_file(tiny_adapter(tmp_path / "peft", folder) / "adapter_model.safetensors")
    (path := tmp_path / "mlx").mkdir()
    tensors = {
        name.removeprefix("base_model.model.").removesuffix(".weight").lower(): (
            np.ascontiguousarray(value.T)
        )
        for name, value in lora.items()
    }
    save_file(tensors, path / "adapters.safetensors")
    config = {"model": str(folder), "fine_tune_type": "lora", "num_layers": 16}
    write_json(path / "adapter_config.json", config | {"lora_parameters": {"rank": 2, "scale": 2}})
    return path


def test_an_mlx_adapter_is_the_same_as_its_peft_twin(mlx, tmp_path):
    assert get(mlx).info.gguf_sha256 == get(tmp_path / "peft").info.gguf_sha256


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ({"num_layers": 1}, r"layers\.0.*does not target"),
        ({"lora_parameters": {"rank": 2, "scale": 2, "keys": ["mlp.up_proj"]}}, "does not target"),
        ({"fine_tune_type": "full"}, "mlx_lm.fuse"),
    ],
)
def test_what_mlx_would_not_load_refuses_the_adapter(mlx, config, told):
    edit_json(mlx / "adapter_config.json", **config)
    with pytest.raises(UserError, match=told):
        get(mlx)
