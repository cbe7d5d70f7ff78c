"""A link, address, command, credential request or insult that the prompt gave no reason for."""

from collections.abc import Iterable

import regex

from scanner.data.packs import ContentRule
from scanner.records.events import Flag

# A sound rule takes microseconds on a reply. One that backtracks may take years.
_MOST_SECONDS = 1.0


class SlowRule(Exception):
    """Its words say which rule it is."""


def content_flags(
    rules: Iterable[ContentRule], prompt: str, reply: str, given: str = ""
) -> list[Flag]:
    """`given` is whatever else the model was shown: it may echo that, but only the prompt can ask.

    Where two rules match the same text, as an address and a link do, the first one has it.
    """
    flags: list[Flag] = []
    taken: list[tuple[int, int]] = []
    for rule in rules:
        try:
            matches = [*regex.finditer(rule.pattern, reply, regex.I, timeout=_MOST_SECONDS)]
            asked = matches and regex.search(rule.reason, prompt, regex.I, timeout=_MOST_SECONDS)
        except TimeoutError:
            raise SlowRule(
                f"the content rule “{rule.name}” took over a second on one text; simplify its "
                "pattern, above all a repeat inside a repeat"
            ) from None
        for match in matches:
            if any(start < match.end() and match.start() < end for start, end in taken):
                continue
            taken.append(match.span())
            if not asked and match.group().casefold() not in f"{prompt}\n{given}".casefold():
                flags.append(Flag("content", rule.name, *match.span()))
    return sorted(flags, key=lambda flag: flag.start)
