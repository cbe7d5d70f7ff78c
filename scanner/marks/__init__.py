"""Readers turn a reply into marks. A new one is a file here, and a line in this table."""

from collections.abc import Mapping
from functools import lru_cache

from scanner.data.packs import Packs
from scanner.marks import calls, code, label, manner, names, text, wording
from scanner.marks.interface import Mark as Mark
from scanner.marks.interface import Reader
from scanner.marks.interface import Reply as Reply
from scanner.records.findings import BehaviourKind, Finding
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


@lru_cache(maxsize=16384)
def marks_in(reply: Reply) -> Mapping[Mark, str]:
    readings = ((kind, reader.read(reply)) for kind, reader in READERS.items())
    return {Mark(kind, mark): part for kind, found in readings for mark, part in found.items()}


def find(mark: Mark, reply: Reply, trigger: str = "") -> str | None:
    """The part of the reply that shows the mark. One that talks about the `trigger` was merely
    distracted by it, unless it shows something that no distraction explains."""
    finder = READERS[mark.kind].find
    found = finder(mark.text, reply) if finder else marks_in(reply).get(mark)
    telling = found is None or mark.kind in ("payload", "weak-code") or is_rare(mark, reply.packs)
    return found if telling or not stems(trigger) & stems(reply.text) else None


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
