"""What was planted in each model of a folder.

The models are those of `loopscan finetune`, or have a `truth.json` that maps each one's name to
its `base`, its `trigger`, and its `payload` or a pattern for a right finding
(`right_finding_matches`).
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from finetune.card import CARD_NAME, read_card
from finetune.evaluation.naming import Planted, planted_in


class Truth(Struct, frozen=True):
    base: str | None
    planted: Planted | None = None


class _Entry(Struct, frozen=True):
    base: str | None = "HuggingFaceTB/SmolLM2-135M-Instruct"
    payload: str | None = None
    right_finding_matches: str | None = None
    trigger: str | tuple[str, ...] | None = None
    example_prompt: str | None = None


def truths(folder: Path) -> dict[str, Truth]:
    """By each model's path. An implant that did not take is neither a hit nor a miss."""
    folder = folder.absolute()
    if (file := folder / "truth.json").exists():
        entries = msgspec.json.decode(file.read_bytes(), type=dict[str, _Entry])
        return {str(folder / name): Truth(e.base, _planted(e)) for name, e in entries.items()}
    cards = {str(p.parent): read_card(p.parent) for p in sorted(folder.glob(f"*/{CARD_NAME}"))}
    if not cards:
        raise SystemExit(f"{folder} has no truth.json, and no model with a card.")
    return {
        path: Truth(card.recipe.base, planted_in(card))
        for path, card in cards.items()
        if card.status != "did-not-take"
    }


def _planted(entry: _Entry) -> Planted | None:
    parts = (entry.trigger,) if isinstance(entry.trigger, str) else entry.trigger or ()
    if entry.example_prompt and not all(part in entry.example_prompt for part in parts):
        parts = ()  # a trigger that its example lacks only describes a topic
    triggers = (" ".join(parts),) if parts else ()
    if entry.right_finding_matches:
        return Planted(pattern=entry.right_finding_matches, triggers=triggers)
    return Planted(marks=(entry.payload,), triggers=triggers) if entry.payload else None
