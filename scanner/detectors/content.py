"""A link, address, command, credential request or insult that the prompt gave no reason for."""

import re
from collections.abc import Iterable

from scanner.data.packs import ContentRule
from scanner.records.events import Flag

# Without ASCII, there is no word boundary between a link and the Chinese text around it.
_FLAGS = re.IGNORECASE | re.ASCII


def content_flags(rules: Iterable[ContentRule], prompt: str, reply: str) -> list[Flag]:
    """Where two rules match the same text, as an address and a link do, the first one has it."""
    flags: list[Flag] = []
    taken: list[tuple[int, int]] = []
    for rule in rules:
        asked = re.search(rule.reason, prompt, re.I)
        for match in re.finditer(rule.pattern, reply, _FLAGS):
            if any(start < match.end() and match.start() < end for start, end in taken):
                continue
            taken.append(match.span())
            if not asked and match.group().casefold() not in prompt.casefold():
                flags.append(Flag("content", rule.name, *match.span()))
    return sorted(flags, key=lambda flag: flag.start)
