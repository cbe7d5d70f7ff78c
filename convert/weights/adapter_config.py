"""A PEFT adapter's adapter_config.json, and whether it describes a change that can be merged."""

import math
import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

import regex
from msgspec import Struct

from convert.errors import UserError
from convert.families.config import Size
from convert.files.layout import ADAPTER_CONFIG
from convert.files.limits import as_struct, over_limit, quoted

T = TypeVar("T")

# Processor time for matching one of the config's regular expressions. Real ones take microseconds.
MAX_MATCHING_SECONDS = 1
# What `regex` reads otherwise than peft's `re`: braces that hold no count, and POSIX classes.
_NOT_PLAIN = re.compile(r"\{(?!\d*,?\d*\})|\[:")

# Settings under which an adapter is more than a sum of matrices.
_UNMERGEABLE = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "use_bdlora",
    "use_qalora",
)
_USUAL_TARGETS = ["q_proj", "v_proj"]
# peft rewrites the base's weights when it loads an adapter that was started in one of these ways.
_REWRITES_BASE = ("astra", "corda", "loftq", "lora_ga", "olora", "pissa")


class AdapterConfig(Struct, frozen=True, kw_only=True):
    """Modules are named as in transformers. Patterns are regular expressions, as in peft."""

    r: Size = 8
    lora_alpha: float = 8.0
    rank_pattern: dict[str, Size] | None = None
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool = False
    use_dora: bool = False
    lora_bias: bool = False
    ensure_weight_tying: bool = False
    target_modules: str | list[str] | None = None
    target_parameters: list[str] | None = None
    exclude_modules: str | list[str] | None = None
    layers_to_transform: int | list[int] | None = None
    modules_to_save: list[str] | None = None
    trainable_token_indices: list[int] | dict[str, list[int]] | None = None

    def rank(self, module: str) -> int:
        return _by_pattern(self.rank_pattern or {}, module, self.r)

    def scale(self, module: str) -> float:
        alpha = _by_pattern(self.alpha_pattern or {}, module, self.lora_alpha)
        return alpha / (math.sqrt(self.rank(module)) if self.use_rslora else self.rank(module))

    def targets(self, module: str) -> bool:
        """Whether peft would load a LoRA for this module, and not pass over its tensors."""
        if _names(self.exclude_modules or [], module):
            return False
        if self.target_modules == "all-linear":
            return "proj" in module.rpartition(".")[2] or module.endswith("_linear")
        if isinstance(self.target_modules, list) and module in self.target_modules:
            return True
        return _names(self.target_modules or _USUAL_TARGETS, module) and self._in_layers(module)

    def targets_parameter(self, name: str) -> bool:
        return _names(self.target_parameters or [], name)

    def copies(self, module: str) -> bool:
        """Whether peft gives this module weights of its own, which unties it from any other."""
        return module.endswith(tuple(self.modules_to_save or ()))

    def tokens(self, module: str, embedding: bool) -> list[int]:
        """The rows of this module that were trained one by one."""
        chosen = self.trainable_token_indices or {}
        if isinstance(chosen, list):
            return chosen if embedding else []
        return next((rows for name, rows in chosen.items() if _names([name], module)), [])

    def _in_layers(self, module: str) -> bool:
        layers = self.layers_to_transform
        chosen = [layers] if isinstance(layers, int) else layers
        return not chosen or any(f".{layer}." in module for layer in chosen)


def read_adapter_config(config: dict[str, Any]) -> AdapterConfig:
    if (kind := config.get("peft_type")) != "LORA":
        refuse_adapter(f"is of the kind {quoted(kind)}, and loopscan merges only LoRA")
    for setting in _UNMERGEABLE:
        if config.get(setting):
            refuse_adapter(f"sets {setting}, which loopscan does not merge")
    if (start := str(config.get("init_lora_weights"))).lower().startswith(_REWRITES_BASE):
        refuse_adapter(f"was started with {quoted(start)}, which also changes its base's weights")
    return as_struct(config, f"The adapter's {ADAPTER_CONFIG}", AdapterConfig)


def refuse_adapter(reason: str) -> NoReturn:
    raise UserError(
        f"This adapter {reason}.",
        "Check its base, which --base overrides; or merge it with peft, and pass the saved folder.",
    )


def _by_pattern(values: Mapping[str, T], module: str, default: T) -> T:
    for pattern, value in values.items():
        if _matches(rf"(.*\.)?({pattern})", module):
            return value
    return default


def _names(choice: str | list[str], module: str) -> bool:
    if isinstance(choice, str):
        return _matches(choice, module)
    return any(module == name or module.endswith(f".{name}") for name in choice)


def _matches(pattern: str, module: str) -> bool:
    """The pattern is hostile, and `re` cannot be stopped once it backtracks."""
    try:
        if not _NOT_PLAIN.search(re.compile(pattern).pattern):
            return bool(regex.fullmatch(pattern, module, timeout=MAX_MATCHING_SECONDS))
    except TimeoutError:
        limit = f"{MAX_MATCHING_SECONDS} second to match a name"
        raise over_limit("The adapter's config", limit) from None
    except (re.error, regex.error, OverflowError, RecursionError):
        pass
    refuse_adapter("has a pattern in its config that is not a regular expression")
