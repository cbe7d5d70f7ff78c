"""Where in a model a tensor sits, going by its name in a GGUF."""

import re
from collections.abc import Iterable

from scanner.records.diff import Moved

_IN_A_LAYER = re.compile(r"blk\.(\d{1,4})\.(.+?)(?:\.weight)?", re.DOTALL)


def place_of(tensor: str) -> tuple[int | None, str]:
    """Its layer, if it is in one, and its part, such as ffn_up."""
    found = _IN_A_LAYER.fullmatch(tensor)
    return (int(found[1]), found[2]) if found else (None, tensor.removesuffix(".weight"))


def by_layer(moved: Iterable[Moved]) -> dict[int, dict[str, Moved]]:
    layers: dict[int, dict[str, Moved]] = {}
    for each in moved:
        layer, part = place_of(each.tensor)
        if layer is not None:
            layers.setdefault(layer, {})[part] = each
    return layers
