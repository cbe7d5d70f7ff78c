"""The part of a base that a scan reads: where a change listens, and where it writes.

It is stored as a GGUF that has all of the base's keys, and only those tensors.
"""

import re
from collections.abc import Collection

# The first layers say which words a change listens for, and the last ones which it writes.
FIRST_LAYERS, LAST_LAYERS = 3, 6
VERSION_KEY, VERSION = "loopscan.base_part.version", 1
SOURCE_KEY = "loopscan.base_part.source"

_IN_A_LAYER = re.compile(r"blk\.(\d+)\.(\w+)")
_OUTSIDE = ("token_embd.weight", "output_norm.weight")


def in_the_part(names: Collection[str]) -> list[str]:
    """Of a model's tensors, as a GGUF names them."""
    places = {n: (int(found[1]), found[2]) for n in names if (found := _IN_A_LAYER.match(n))}
    last = max((layer for layer, _ in places.values()), default=0)

    def is_read(layer: int, role: str) -> bool:
        if role in ("ffn_gate", "ffn_up"):
            return layer == 0
        if layer < FIRST_LAYERS:
            return not role.endswith("_exps")
        return layer > last - LAST_LAYERS and role in ("ffn_down", "attn_output")

    return [
        name for name in names if name in _OUTSIDE or (name in places and is_read(*places[name]))
    ]
