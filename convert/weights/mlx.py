"""An adapter that MLX-LM saved, restated in PEFT's terms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from convert.errors import UserError
from convert.families.config import Size
from convert.files.layout import ADAPTER_CONFIG
from convert.files.limits import as_struct, quoted
from convert.weights.adapter_config import AdapterConfig

if TYPE_CHECKING:  # numpy is slow to import, and a config is checked without it
    from convert.weights.tensors import Tensor

_LINEAR = {"lora_a": "lora_A.weight", "lora_b": "lora_B.weight", "m": "lora_magnitude_vector"}
_EMBEDDING = {"lora_a": "lora_embedding_A", "lora_b": "lora_embedding_B"}


class _Parameters(Struct, frozen=True):
    rank: Size
    scale: float
    keys: list[str] | None = None


class MlxConfig(Struct, frozen=True):
    lora_parameters: _Parameters
    num_layers: int = 0  # the last so many; or all
    use_dora: bool = False


def read_mlx_config(config: dict[str, Any]) -> MlxConfig:
    kind = config.get("fine_tune_type", "dora" if config.get("use_dora") else "lora")
    if kind not in ("lora", "dora"):
        raise UserError(
            f"This is an MLX fine-tune of the kind {quoted(kind)}, and not a LoRA.",
            "Make it a whole model with `mlx_lm.fuse --dequantize`, and pass the saved folder.",
        )
    layers = config.get("num_layers", config.get("lora_layers", 0))
    values = config | {"use_dora": kind == "dora", "num_layers": layers}
    return as_struct(values, f"The adapter's {ADAPTER_CONFIG}", MlxConfig)


def as_peft(
    config: MlxConfig, tensors: dict[str, Tensor], layers: int
) -> tuple[AdapterConfig, dict[str, Tensor]]:
    """Only the modules that MLX would load are targeted, so any other refuses the adapter."""
    renamed, lora = {}, config.lora_parameters
    for key, tensor in tensors.items():
        module, _, part = key.rpartition(".")
        parts = _EMBEDDING if module.endswith("embed_tokens") else _LINEAR
        renamed[f"base_model.model.{module}.{parts[part]}" if part in parts else key] = (
            tensor.transposed()
        )
    modules = {key.rpartition(".")[0] for key in tensors}
    first = layers - config.num_layers if config.num_layers > 0 else 0
    peft = AdapterConfig(
        r=lora.rank,
        lora_alpha=lora.scale * lora.rank,
        use_dora=config.use_dora,
        ensure_weight_tying=True,
        # The empty name keeps the list from meaning peft's usual targets.
        target_modules=["", *(name for name in modules if _is_loaded(name, lora.keys, first))],
    )
    return peft, renamed


def _is_loaded(module: str, keys: list[str] | None, first_layer: int) -> bool:
    if module in (keys or ()):
        return True
    layer, _, inside = module.partition(".layers.")[2].partition(".")
    is_adapted = layer.isdecimal() and float(layer) >= first_layer
    return is_adapted and (keys is None or inside in keys)
