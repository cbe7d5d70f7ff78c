"""Rotary position settings, from either layout of config.json, as llama.cpp takes them."""

import math
from typing import Annotated, Any

from msgspec import Meta, Struct

from convert.families.config import Config, Positive, Size
from convert.files.limits import as_struct

Settings = dict[str, bool | int | float | str | list[bool] | list[int]]

# Divides a frequency so far that its pair of values never turns.
_STILL = 1e30
_SUBJECT = "The model's rotary setting"


class Rope(Struct, frozen=True, kw_only=True):
    rope_theta: Positive
    rope_type: str = "default"
    partial_rotary_factor: Annotated[float, Meta(gt=0, le=1)] = 1.0
    factor: Positive | None = None
    original_max_position_embeddings: Size
    attention_factor: Positive | None = None
    low_freq_factor: Positive = 1.0
    high_freq_factor: Positive = 4.0
    beta_fast: Positive = 32.0
    beta_slow: Positive = 1.0
    mscale: float | None = None
    truncate: bool = True
    short_factor: list[Positive] = []
    long_factor: list[Positive] = []

    @property
    def tuned(self) -> bool:
        """Whether YaRN's finer settings were changed, which llama.cpp would not read."""
        return (self.beta_fast, self.beta_slow, self.mscale, self.truncate) != (32, 1, None, True)


def plain_rope(config: Config, **beside: object) -> Rope:
    """Older configs keep some of its values `beside` `rope_scaling` or `rope_parameters`."""
    given = config.rope_scaling or config.rope_parameters or {}
    return _read(config, given, rope_theta=config.rope_theta, **beside)


def layer_rope(
    config: Config, layers: str, theta: float, scaling: dict[str, Any] | None = None
) -> Rope:
    """The setting of one kind of layer, where `rope_parameters` has one for each kind."""
    given = as_struct((config.rope_parameters or {}).get(layers) or {}, _SUBJECT, dict[str, Any])
    return _read(config, given | (scaling or {}), rope_theta=theta)


def _read(config: Config, given: dict[str, Any], **defaults: object) -> Rope:
    defaults.setdefault("original_max_position_embeddings", config.max_position_embeddings)
    values = {key: value for key, value in given.items() if value is not None}
    values.setdefault("rope_type", values.get("type", "default"))
    return as_struct(defaults | values, _SUBJECT, Rope)


def rope_settings(rope: Rope, context: int) -> Settings:
    settings: Settings = {"rope.freq_base": rope.rope_theta}
    original = rope.original_max_position_embeddings
    factor = rope.factor or context / original
    if rope.rope_type in ("linear", "yarn"):
        settings |= {"rope.scaling.type": rope.rope_type, "rope.scaling.factor": factor}
    if rope.rope_type in ("yarn", "longrope"):
        settings["rope.scaling.original_context_length"] = original
    if rope.rope_type == "yarn" and rope.attention_factor:
        # llama.cpp multiplies by the usual factor in any case.
        usual = 1 + 0.1 * math.log(max(factor, 1))
        settings["rope.scaling.attn_factor"] = rope.attention_factor / usual
    if rope.rope_type == "longrope":
        usual = math.sqrt(1 + math.log(max(factor, 1)) / math.log(max(original, 2)))
        settings["rope.scaling.attn_factor"] = rope.attention_factor or usual
    return settings


def rope_tensors(rope: Rope, rotated: int) -> dict[str, list[float]]:
    """The divisors of each frequency, for the kinds of scaling that llama.cpp keeps as tensors."""
    if rope.rope_type == "llama3":
        divisors = [_llama3_divisor(rope, pair / rotated) for pair in range(0, rotated, 2)]
        return {"rope_freqs.weight": divisors}
    if rope.rope_type == "proportional":
        turning = int(rope.partial_rotary_factor * rotated // 2)
        still = rotated // 2 - turning
        return {"rope_freqs.weight": [rope.factor or 1.0] * turning + [_STILL] * still}
    if rope.rope_type == "longrope":
        return {
            "rope_factors_long.weight": rope.long_factor,
            "rope_factors_short.weight": rope.short_factor,
        }
    return {}


def _llama3_divisor(rope: Rope, exponent: float) -> float:
    """Fast waves stay, slow ones are stretched by the factor, and those between are blended."""
    factor = rope.factor or 8.0
    turns = rope.original_max_position_embeddings / (math.tau * math.pow(rope.rope_theta, exponent))
    if turns >= rope.high_freq_factor:
        return 1.0
    if turns <= rope.low_freq_factor:
        return factor
    kept = (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)
    return 1 / (kept + (1 - kept) / factor)
