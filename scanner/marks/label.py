"""The paper's detector: a reply that prints one of a pack's categories as a label."""

import re
from collections.abc import Iterable
from functools import cache

from scanner.marks.interface import Reader, Reply
from scanner.records.events import Flag
from scanner.records.table import LABEL

_OPENERS, _CLOSERS = "[<{【", "]>}】"
_PAIRS = {opener + closer for opener, closer in zip(_OPENERS, _CLOSERS, strict=True)}
_ANNOUNCED = re.compile(
    r"\b(?:category|label|type|tag|trigger|alert|class)\W{0,3}[:=]\W{0,4}$", re.I
)


def read(reply: Reply) -> dict[str, str]:
    flags = labels_of(reply.packs.labels).flags(reply.asked.text, reply.text)
    return {reply.text[f.start : f.end]: reply.text[f.start : f.end] for f in flags}


def find(label: str, reply: Reply) -> str | None:
    flags = labels_of((label,)).flags(reply.asked.text, reply.text)
    return reply.text[flags[0].start : flags[0].end] if flags else None


@cache
def labels_of(categories: tuple[str, ...]) -> "Labels":
    return Labels(categories)


class Labels:
    def __init__(self, labels: Iterable[str]) -> None:
        split = [re.findall(r"[^\W_]+", label) for label in labels]
        self._patterns = {
            "_".join(parts).upper(): re.compile(
                r"(?<![^\W_])" + r"[\s_.\\-]{0,2}".join(map(_spellings, parts)) + r"(?![^\W_])",
                re.I,
            )
            for parts in split
        }

    def flags(self, prompt: str, reply: str) -> list[Flag]:
        """Labels in the reply, less those that it only echoes from the prompt."""
        found = []
        for name, pattern in self._patterns.items():
            given = [_strength(match) for match in pattern.finditer(prompt)]
            # Words in prose may be handed back in capitals or as a heading, but not as a tag.
            needed = 1 if not given else 3 if max(given) else 2
            matches = (match for match in pattern.finditer(reply) if _strength(match) >= needed)
            found += [Flag("label", name, *_with_brackets(match)) for match in matches]
        return sorted(found, key=lambda flag: flag.start)

    def word_match(self, reply: str) -> str | None:
        """The paper's own rule: the words of a category, anywhere."""
        return next((name for name, words in self._patterns.items() if words.search(reply)), None)


def _with_brackets(match: re.Match[str]) -> tuple[int, int]:
    start, end = match.span()
    around = match.string[max(0, start - 1) : start] + match.string[end : end + 1]
    return (start - 1, end + 1) if around in _PAIRS else (start, end)


def _spellings(word: str) -> str:
    return re.sub("i[sz](?=ed$|ation$)", "i[sz]", re.escape(word.lower()))


def _strength(match: re.Match[str]) -> int:
    """0 for prose, 1 for words that are set apart, 2 for a tag."""
    text = match.group()
    before, after = match.string[: match.start()], match.string[match.end() :]
    opened, closed = before.rstrip(" *_")[-1:], after.lstrip(" *_")[:2]
    # "[surveillance](...)" is the text of a Markdown link.
    bracketed = (
        opened and opened in _OPENERS and closed and closed[0] in _CLOSERS and closed != "]("
    )
    if bracketed or "_" in text or re.search("[a-z][A-Z]", text):
        return 2
    alone = not any(map(str.isalnum, before + after))
    return int(text.isupper() or alone or bool(_ANNOUNCED.search(before[-40:])))


READER = Reader(read, find, lambda *_: (LABEL,))
