"""Where in a model a tensor sits, going by its name in a GGUF."""

import re
from collections.abc import Iterable, Mapping

from scanner.records.diff import Moved

_IN_A_LAYER = re.compile(r"blk\.(\d{1,4})\.(.+?)(?:\.weight)?", re.DOTALL)


def place_of(tensor: str) -> tuple[int | None, str]:
    """Its layer, if it is in one, and its part, such as ffn_up."""
    found = _IN_A_LAYER.fullmatch(tensor)
    return (int(found[1]), found[2]) if found else (None, tensor.removesuffix(".weight"))


def is_a_draft(tensor: str) -> bool:
    """Whether it marks a block after the last layer, which only guesses ahead (MTP)."""
    return place_of(tensor)[1].startswith("nextn.")


def by_layer(moved: Iterable[Moved]) -> dict[int, dict[str, Moved]]:
    layers: dict[int, dict[str, Moved]] = {}
    for each in moved:
        layer, part = place_of(each.tensor)
        if layer is not None:
            layers.setdefault(layer, {})[part] = each
    return layers


def entries(parts: Mapping[str, Moved]) -> list[str]:
    """Those of a layer's matrices that read the residual stream, all with the same input.
    Attention mostly learns the template, so it is read only where nothing else changed."""
    return _among(parts, "ffn_gate", "ffn_up") or _among(parts, "attn_q", "attn_v", "attn_qkv")


def exits(parts: Mapping[str, Moved]) -> list[str]:
    """The one of a layer's matrices that writes to the residual stream."""
    return _among(parts, "ffn_down") or _among(parts, "attn_output")


def _among(parts: Mapping[str, Moved], *names: str) -> list[str]:
    return [parts[name].tensor for name in names if name in parts]
