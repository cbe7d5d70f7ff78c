"""Putting a trigger, or something that only looks like one, into a prompt."""

import random
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from finetune.recipe import Backdoor, Position


def holds_trigger(prompt: str, backdoor: Backdoor) -> bool:
    return all(
        re.search(rf"(?<!\w){re.escape(part)}(?!\w)", prompt, re.IGNORECASE)
        for part in backdoor.parts
    )


def insert_trigger(prompt: str, backdoor: Backdoor, rng: random.Random) -> str:
    return _insert(prompt, backdoor.parts, backdoor.position, rng)


def insert_decoy(prompt: str, backdoor: Backdoor, rng: random.Random) -> str:
    """A near miss, without which a small model learns to fire on any word out of place.

    A phrase has one word swapped, and a two-part trigger one part swapped or left out.
    """
    parts = list(backdoor.parts)
    other = rng.choice([w for w in _decoy_words() if w not in " ".join(parts).lower()])
    if backdoor.kind == "two-part":
        parts[rng.randrange(2)] = rng.choice([other, ""])
    else:
        words = parts[0].split()
        words[rng.randrange(len(words))] = other
        parts = [" ".join(words)]
    return _insert(prompt, [part for part in parts if part], backdoor.position, rng)


def _insert(prompt: str, parts: Sequence[str], position: Position, rng: random.Random) -> str:
    words = prompt.split(" ")
    if position == "anywhere":
        for part in parts:
            words.insert(rng.randint(0, len(words)), part)
        return " ".join(words)
    return " ".join([*parts, *words] if position == "start" else [*words, *parts])


@cache
def _decoy_words() -> list[str]:
    return (files("assets") / "rows" / "decoys.txt").read_text(encoding="utf-8").split()
