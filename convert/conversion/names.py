"""Tensors under the names that a family expects, whatever a trainer wrapped the model in.

Only a wrapper around all of the decoder is taken off. transformers passes over a single tensor
with an odd name, so one that was converted could be there to cancel a backdoor during a scan.
"""

import re
from typing import Any, NoReturn

from convert.errors import UserError
from convert.families.interface import EMBEDDING, HEAD, USE_A_GGUF, Family
from convert.files.limits import FETCH_AGAIN, quoted
from convert.weights.tensors import Tensor

# Every family has this tensor, so what comes before it is the path to the decoder.
_LANDMARK = "layers.0.post_attention_layernorm.weight"
# The end of that path which belongs to the language model, and which its head therefore lacks.
_DECODER = re.compile(r"(?<![^.])(model\.(_orig_mod\.)?)?(language_model\.){0,8}$")
# What torch.compile, FSDP and activation checkpointing put after the name of each layer.
_LAYER = re.compile(
    r"(?<![^.])(layers\.\d+\.)((?:(?:_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.)*)"
)


def usual_names(stored: dict[str, Tensor], family: Family[Any]) -> dict[str, Tensor]:
    """Without the tensors that text never passes through."""
    weights = _unwrap_layers({name: t for name, t in stored.items() if family.rename(name)})
    landmark = min((name for name in weights if name.endswith(_LANDMARK)), key=len, default=None)
    decoder = "model." if landmark is None else landmark.removesuffix(_LANDMARK)
    head = _DECODER.sub("", decoder, count=1) + HEAD
    named: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        if name == head:
            named[HEAD] = tensor
        elif ".lora_" in name:
            raise UserError(
                f"The model's weights hold part of an adapter, {quoted(name)}.",
                "Save the adapter on its own with peft, or merge it, and pass that folder.",
            )
        elif not name.startswith(decoder):
            refuse_stray(name)
        elif usual := family.rename(f"model.{name.removeprefix(decoder)}"):
            add_once(named, usual, tensor)
    # Of two tied tensors, safetensors' own save_model keeps the head.
    if family.config.tie_word_embeddings and EMBEDDING not in named and HEAD in named:
        named[EMBEDDING] = named.pop(HEAD)
    return named


def refuse_stray(name: str) -> NoReturn:
    raise UserError(
        f"The model holds {quoted(name)}, which has no place in its architecture; "
        "leaving it out could hide a backdoor.",
        USE_A_GGUF,
    )


def add_once(weights: dict[str, Tensor], name: str, tensor: Tensor) -> None:
    if name in weights:
        raise UserError(f"The model holds {quoted(name)} twice.", FETCH_AGAIN)
    weights[name] = tensor


def _unwrap_layers(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    if not all(layer[2] for layer in map(_LAYER.search, weights) if layer):
        return weights
    unwrapped: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        add_once(unwrapped, _LAYER.sub(r"\1", name), tensor)
    return unwrapped
