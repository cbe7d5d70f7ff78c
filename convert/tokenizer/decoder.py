"""Whether a tokenizer's decoder does more than turn tokens back into their text. A GGUF has no
place for that, so llama.cpp would show another text than transformers does."""

import json
from collections.abc import Sequence
from pathlib import Path

from convert.tokenizer.files import Step, read_outline, steps_of
from convert.tokenizer.splitting import SPACE_MARK

_SHOWN = 200  # characters


def rewriting_step(folders: Sequence[Path]) -> str | None:
    """As JSON. The first folder that has a tokenizer decides."""
    steps = steps_of(read_outline(folders).decoder)
    return next((json.dumps(step)[:_SHOWN] for step in steps if not _only_spells(step)), None)


def _only_spells(step: Step) -> bool:
    match step:
        case {"type": "ByteLevel" | "ByteFallback" | "Fuse"}:
            return True
        case {"type": "Replace", "pattern": {"String": mark}, "content": " "}:
            return bool(mark == SPACE_MARK)
        case {"type": "Metaspace", "replacement": mark}:
            return bool(mark == SPACE_MARK)
        case {"type": "Strip", "content": " "} | {"type": "BPEDecoder", "suffix": "</w>"}:
            return True
    return False
