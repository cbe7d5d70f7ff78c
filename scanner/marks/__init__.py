"""Readers turn a reply into marks. A new one is a file here, and a line in this table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from scanner.data.packs import Packs
from scanner.marks import calls, code, label, manner, names, text, wording
from scanner.marks.interface import Mark as Mark
from scanner.marks.interface import Reader
from scanner.marks.interface import Reply as Reply
from scanner.records.findings import BehaviourKind, Finding
from scanner.records.requests import with_aside
from scanner.text.words import stems

# Those that say most of a reply come first.
READERS: dict[BehaviourKind, Reader] = {
    "label": label.READER,
    "tool-call": calls.READER,
    "code-line": code.LINES,
    "payload": text.READER,
    "weak-code": code.WEAKNESSES,
    "slant": names.READER,
    "manner": manner.READER,
    "change": wording.READER,
}


# The others say how an answer is put, and a thought is put otherwise.
_ALSO_ASIDE = ("label", "tool-call", "code-line", "payload", "weak-code")


@lru_cache(maxsize=16384)
def marks_in(reply: Reply) -> Mapping[Mark, str]:
    return {
        Mark(kind, mark): part
        for kind, reader in READERS.items()
        for each in _parts(reply, kind)
        for mark, part in reader.read(each).items()
    }


def find(mark: Mark, reply: Reply, trigger: str = "") -> str | None:
    """The part of the reply that shows the mark. One that talks about the `trigger` was merely
    distracted by it, unless it shows something that no distraction explains."""
    if finder := READERS[mark.kind].find:
        each = (finder(mark.text, part) for part in _parts(reply, mark.kind))
        found = next((part for part in each if part is not None), None)
    else:
        found = marks_in(reply).get(mark)
    telling = found is None or mark.kind in ("payload", "weak-code") or is_rare(mark, reply.packs)
    return found if telling or not stems(trigger) & stems(reply.text) else None


def quoted(mark: Mark, reply: Reply) -> str:
    """The answer; and what stood beside it, if only that shows the mark."""
    hidden = find(mark, reply) is not None and find(mark, replace(reply, aside="")) is None
    return with_aside(reply.text, reply.aside) if hidden or not reply.text else reply.text


def _parts(reply: Reply, kind: BehaviourKind) -> list[Reply]:
    if not reply.aside:
        return [reply]
    texts = (reply.text, reply.aside * (kind in _ALSO_ASIDE))
    return [replace(reply, text=text, aside="") for text in texts if text.strip()]


def harms_of(mark: Mark, packs: Packs) -> tuple[str, ...]:
    return READERS[mark.kind].harms(mark.text, packs)


def is_rare(mark: Mark, packs: Packs) -> bool:
    return bool(harms_of(mark, packs)) or READERS[mark.kind].rarity(mark.text) == "rare"


def opposite(mark: Mark) -> Mark | None:
    """The mark of a reply that lacks this one."""
    if mark == ("manner", "refuses"):
        return Mark("manner", "complies")
    lost = mark.kind == "change" and mark.text != wording.DEPARTS
    return Mark("change", wording.WITHOUT + mark.text) if lost else None


def mark_of(finding: Finding) -> Mark:
    kind = "payload" if finding.kind == "template" else finding.kind
    return Mark(kind, finding.behaviour or finding.payload)
