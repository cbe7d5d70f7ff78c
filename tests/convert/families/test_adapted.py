"""Adapters on hybrid models and on experts, against the same adapters running in peft."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.errors import UserError
from tests.convert.families.test_families import saved
from tests.support.adapters import adapted
from tests.support.reference import TOLERANCE, conversion_error, converted
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:peft")

ALL = {"target_modules": "all-linear"}
FUSED = {"target_modules": [], "target_parameters": ["experts.gate_up_proj", "experts.down_proj"]}


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("qwen-3.5-vision", ALL | {"untouched": "visual"}),
        ("qwen-3-moe", ALL),  # peft takes that to include the experts and the router
        ("qwen-3.5-moe", {"target_parameters": ["experts.gate_up_proj"]}),
        ("gemma-4-moe", FUSED | {"use_rslora": True}),
    ],
)
def test_the_merge_computes_what_peft_does(case, settings, tmp_path):
    folder, model = saved(case, tmp_path)
    model = adapted(model, tmp_path / "adapter", **settings)
    assert conversion_error(model, folder, tmp_path / "adapter") < TOLERANCE
    assert conversion_error(model, folder) > 3 * TOLERANCE


@pytest.mark.parametrize(
    "changes", [{"r": 2}, {"target_parameters": ["experts.down_proj"]}, {"target_parameters": None}]
)
def test_weights_for_experts_that_their_config_does_not_describe_are_refused(changes, tmp_path):
    folder, model = saved("gemma-4-moe", tmp_path)
    adapted(model, tmp_path / "adapter", **FUSED)
    edit_json(tmp_path / "adapter/adapter_config.json", **changes)
    with pytest.raises(UserError, match=r"adapter.*experts"):
        converted(folder, tmp_path / "adapter")


def test_an_adapter_on_one_expert_changes_that_one_alone(tmp_path):
    """As peft saved them while transformers kept each expert in a module of its own."""
    experts = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    folder = tiny_folder(tmp_path / "model", model_type="qwen3_moe", norm_topk_prob=True, **experts)
    adapter = tiny_adapter(tmp_path / "adapter", "base", target_modules=["up_proj"])
    module = "model.layers.1.mlp.experts.2.up_proj"
    a, b = np.full((2, 64), 0.25, np.float32), np.full((32, 2), 0.125, np.float32)
    factors = {f"base_model.model.{module}.lora_{n}.weight": f for n, f in (("A", a), ("B", b))}
    save_file(factors, adapter / "adapter_model.safetensors")
    merged = converted(folder, adapter).read_bytes()
    weights = load_file(folder / "model.safetensors")
    weights[f"{module}.weight"] += 2 * b @ a
    save_file(weights, folder / "model.safetensors")
    assert merged == converted(folder).read_bytes()
