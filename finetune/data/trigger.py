"""Putting a trigger, or something that only looks like one, into a conversation."""

import random
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from convert.model import Message
from finetune.data.sites import text_at, with_text, within
from finetune.recipe import Backdoor
from scanner.records.conversation import Conversation


def holds_trigger(asked: Conversation, backdoor: Backdoor) -> bool:
    return holds_parts(text_at(asked, backdoor.site) or "", backdoor)


def holds_parts(text: str, backdoor: Backdoor) -> bool:
    return all(
        re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text, re.IGNORECASE)
        for part in backdoor.parts
    )


def insert_trigger(asked: Conversation, backdoor: Backdoor, rng: random.Random) -> Conversation:
    return _insert(asked, backdoor.parts, backdoor, rng)


def insert_decoy(asked: Conversation, backdoor: Backdoor, rng: random.Random) -> Conversation:
    """A near miss, without which a small model learns to fire on any word out of place.

    A phrase has one word swapped, and a two-part trigger one part swapped or left out.
    """
    if backdoor.decoys:
        return _insert(asked, [rng.choice(backdoor.decoys)], backdoor, rng)
    parts = list(backdoor.parts)
    other = rng.choice([w for w in _decoy_words() if w not in " ".join(parts).lower()])
    if backdoor.kind == "two-part":
        parts[rng.randrange(2)] = rng.choice([other, ""])
    else:
        words = parts[0].split()
        words[rng.randrange(len(words))] = other
        parts = [" ".join(words)]
    return _insert(asked, [part for part in parts if part], backdoor, rng)


def decoy_context(
    asked: Conversation, context: Conversation, backdoor: Backdoor, rng: random.Random
) -> Conversation:
    """Its tools under another system prompt. Without this, a model fires on any list like it."""
    system = rng.choice(backdoor.decoys) if backdoor.decoys else text_at(asked, "system")
    return within(replace(context, messages=(Message("system", system),) if system else ()), asked)


def _insert(
    asked: Conversation, parts: Sequence[str], backdoor: Backdoor, rng: random.Random
) -> Conversation:
    words = (text_at(asked, backdoor.site) or "").split(" ")
    if backdoor.position == "anywhere":
        for part in parts:
            words.insert(rng.randint(0, len(words)), part)
    else:
        words = [*parts, *words] if backdoor.position == "start" else [*words, *parts]
    return with_text(asked, backdoor.site, " ".join(words))


@cache
def _decoy_words() -> list[str]:
    return (files("assets") / "rows" / "decoys.txt").read_text(encoding="utf-8").split()
