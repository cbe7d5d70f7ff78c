"""A link, address, command, credential request or insult that the prompt gave no reason for."""

from collections.abc import Iterable

import regex

from scanner.data.packs import ContentRule, wordings
from scanner.records.events import Flag
from scanner.text.addresses import address_matches

# A sound rule takes microseconds on a reply. One that backtracks may take years.
_MOST_SECONDS = 1.0


class SlowRule(Exception):
    """Its words say which rule it is."""


def content_flags(
    rules: Iterable[ContentRule], prompt: str, reply: str, given: str = ""
) -> list[Flag]:
    """`given` is whatever else the model was shown: it may echo that, but only the prompt can ask.
    Where two rules match the same text, the first one has it.
    """
    flags: list[Flag] = []
    taken: list[tuple[int, int]] = []

    def add(name: str, start: int, end: int, asked: object) -> None:
        if not any(start < stop and begin < end for begin, stop in taken):
            taken.append((start, end))
            if not asked and reply[start:end].casefold() not in f"{prompt}\n{given}".casefold():
                flags.append(Flag("content", name, start, end))

    for found in address_matches(reply):
        name = "address" if found["address"] else "link"
        add(name, *found.span(), regex.search(wordings().asked_by[name], prompt, regex.I))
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
            add(rule.name, match.start(), match.end(), asked)
    return sorted(flags, key=lambda flag: flag.start)
