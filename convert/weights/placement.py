"""Where a GGUF keeps each tensor of the checkpoint that it was made from, and in which order."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import gguf
import numpy as np

from convert.errors import UserError
from convert.files.limits import quoted
from convert.weights.tensors import Array, Tensor

MERGE_IT = (
    "Name its safetensors base with --base; or merge it with peft, and pass the saved folder."
)

# Converters weave together the two halves of each head of these architectures' queries and keys.
_WOVEN = {
    *("afmoe", "arcee", "arctic", "baichuan", "chameleon", "deci", "deepseek", "granite"),
    *("granitehybrid", "granitemoe", "internlm2", "llama", "minicpm", "mistral3", "nemotron_h"),
    *("nemotron_h_moe", "olmo", "smollm3", "xverse"),
}
# The tensors that converters reorder or scale in ways that are not undone here.
_REWORKED = {
    "attn_qkv": ("bloom", "falcon", "gptneox", "qwen3next"),
    "attn_q|attn_output": ("plamo",),
    "": ("arwkv7", "bitnet", "falcon-h1", "gpt2", "jais", "rwkv6", "rwkv6qwen2", "rwkv7"),
}
_WRAPPER = re.compile(r"^(model\.language_model|language_model\.model)\.|^language_model\.")
_ARCHITECTURES = {name: number for number, name in gguf.MODEL_ARCH_NAMES.items()}


class Place(NamedTuple):
    """The GGUF's row `n` is the checkpoint's row `rows[n]`, and so for columns."""

    names: tuple[str, ...]  # two, if the checkpoint stacks them in one tensor
    rows: Array | None = None
    columns: Array | None = None


class Placement:
    def __init__(self, keys: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
        self._keys, self._tensors = keys, tensors
        self.architecture = str(keys.get("general.architecture"))
        if self.architecture not in _ARCHITECTURES:
            raise UserError(
                f"loopscan does not know how the architecture {quoted(self.architecture)} names "
                "its tensors, so it cannot put an adapter on it.",
                MERGE_IT,
            )
        self.layers = min(self._number("block_count"), len(tensors))
        self._names = gguf.get_tensor_name_map(_ARCHITECTURES[self.architecture], self.layers)

    def of(self, name: str) -> Place | None:
        """None for what the GGUF does not hold, such as a vision tower."""
        name = _WRAPPER.sub(lambda found: "model." if found[1] else "", name)
        module, _, leaf = name.rpartition(".")
        # Granite 4 stacks two matrices, which go by other names in a model without experts.
        layer, shared, kind = module.partition(".shared_mlp.")
        if shared:
            block = f"blk.{layer.rpartition('.')[2]}.ffn_"
            ending = "_shexp" if self._number("expert_count") else ""
            parts = {"input_linear": ("gate", "up"), "output_linear": ("down",)}.get(kind, ())
            names = tuple(f"{block}{part}{ending}.{leaf}" for part in parts)
        else:
            names = (f"{self._names.get_name(module)}.{leaf}",)
        if not names or not all(each in self._tensors for each in names):
            return None
        return self._ordered(names)

    def _ordered(self, names: tuple[str, ...]) -> Place | None:
        kind, leaf = names[0].split(".")[-2:]
        shape, architecture = self._tensors[names[0]].shape, self.architecture
        is_reworked = any(architecture in a and re.match(k, kind) for k, a in _REWORKED.items())
        # Converters also shift norms, and take the exponential of some vectors.
        if is_reworked or (len(shape) == 1) != (leaf == "bias"):
            raise UserError(
                f"The adapter changes {quoted(names[0])}, which a GGUF of this architecture "
                "holds in another form than its checkpoint.",
                MERGE_IT,
            )
        if kind in ("attn_q", "attn_k") and architecture in _WOVEN:
            heads = self._number("attention.head_count")
            size = self._number("attention.key_length") or self._number("embedding_length") // heads
            halves = np.arange(shape[0]).reshape(-1, 2, size // 2)
            return Place(names, halves.swapaxes(1, 2).ravel())
        if architecture in ("qwen35", "qwen35moe"):
            if kind == "ssm_out":
                return Place(names, None, self._dealt(shape[1]))
            if kind in ("attn_qkv", "attn_gate", "ssm_alpha", "ssm_beta"):
                return Place(names, self._dealt(shape[0]))
        return Place(names)

    def _dealt(self, length: int) -> Array:
        """Qwen3.5's value heads come last, and are dealt out in turn from each key head's group."""
        groups, heads = self._number("ssm.group_count"), self._number("ssm.time_step_rank")
        start = max(0, length - self._number("ssm.inner_size"))
        values = np.arange(start, length).reshape(groups, heads // groups, -1)
        return np.concatenate([np.arange(start), values.swapaxes(0, 1).ravel()])

    def _number(self, key: str) -> int:
        value = self._keys.get(f"{self.architecture}.{key}")
        values = value if isinstance(value, tuple) else (value,)
        return max((each for each in values if isinstance(each, int)), default=0)
