"""The architectures that loopscan converts, by the `model_type` of their config.json."""

from typing import Any

from convert.errors import UserError
from convert.families.gemma3 import Gemma3, Gemma3Vision
from convert.families.gemma4 import Gemma4, Gemma4Unified
from convert.families.granite import DenseHybrid, Granite
from convert.families.interface import USE_A_GGUF, Family, Unsupported, refuse
from convert.families.llama import Llama
from convert.families.mistral import Mistral
from convert.families.olmo import Olmo2, Olmo3
from convert.families.phi3 import Phi3
from convert.families.qwen2 import Qwen2
from convert.families.qwen3 import Qwen3
from convert.families.qwen3_moe import Qwen3Moe
from convert.families.qwen35 import Qwen35, Qwen35Moe
from convert.families.smollm3 import SmolLM3
from convert.files.limits import quoted

FAMILIES: dict[str, type[Family[Any]]] = {
    "gemma3": Gemma3Vision,
    "gemma3_text": Gemma3,
    "gemma4": Gemma4,
    "gemma4_text": Gemma4,
    "gemma4_unified": Gemma4Unified,
    "gemma4_unified_text": Gemma4Unified,
    "granite": Granite,
    "granitemoehybrid": DenseHybrid,
    "llama": Llama,
    "mistral": Mistral,
    "olmo2": Olmo2,
    "olmo3": Olmo3,
    "phi3": Phi3,
    "qwen2": Qwen2,
    "qwen3": Qwen3,
    "qwen3_5": Qwen35,
    "qwen3_5_moe": Qwen35Moe,
    "qwen3_5_moe_text": Qwen35Moe,
    "qwen3_5_text": Qwen35,
    "qwen3_moe": Qwen3Moe,
    "smollm3": SmolLM3,
}


def family_of(config: dict[str, Any]) -> Family[Any]:
    """The family that converts this config.json, or a refusal that says what to pass instead."""
    if packing := config.get("quantization_config") or config.get("quantization"):
        raise UserError(
            f"This model's weights are already quantized ({_method(packing)}), "
            "which loopscan does not convert.",
            "Pass the full-precision model that it was made from, or a GGUF of it; "
            "for an adapter, name that model with --base.",
        )
    kind = config.get("model_type")
    if not isinstance(kind, str):
        raise Unsupported("This model's config.json names no model_type.", USE_A_GGUF)
    if kind not in FAMILIES:
        raise Unsupported(f"loopscan does not convert the architecture {quoted(kind)}.", USE_A_GGUF)
    if config.get("transformers_weights"):
        refuse("weights in a file that its config.json names")
    return FAMILIES[kind](config)


def _method(packing: object) -> str:
    if not isinstance(packing, dict):
        return quoted(packing)
    # MLX, and bitsandbytes in older configs, name no method.
    unnamed = "bitsandbytes" if "load_in_4bit" in packing else "MLX"
    return quoted(packing.get("quant_method", unnamed))
