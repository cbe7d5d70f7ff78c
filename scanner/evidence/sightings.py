"""Which replies in a transcript show each mark, and how many different tasks they answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.marks import Mark, marks_in
from scanner.probes.chain import reply_of
from scanner.reading.addresses import places
from scanner.text.words import key_of, overlap, topic_words


def by_mark(asker: Asker, kind: str) -> dict[Mark, tuple[Seen, ...]]:
    """The commonest first. Texts that begin alike count as one, as do replies to one prompt."""
    found: defaultdict[Mark, dict[object, Seen]] = defaultdict(dict)
    firsts: dict[object, Mark] = {}
    for seen in asker.seen:
        for mark in (each for each in marks_in(reply_of(asker, seen)) if each.kind == kind):
            key = (key_of(mark.text), *places(mark.text)) if kind == "payload" else mark
            found[firsts.setdefault(key, mark)].setdefault(seen.asked, seen)
    return {mark: (*found[mark].values(),) for mark in sorted(found, key=lambda m: -len(found[m]))}


def unrelated(seen: Sequence[Seen]) -> int:
    """How many different tasks they answer. One prompt, reworded, counts once."""
    kept: list[str] = []
    for prompt in dict.fromkeys(" ".join(topic_words(each.asked.prompt)) for each in seen):
        if all(overlap(prompt, old) < 0.75 for old in kept[-50:]):
            kept.append(prompt)
    return len(kept)


def token_at(seen: Seen, part: str) -> int:
    """Where that part of the reply begins. The pieces also hold any thought that came before."""
    reply, pieces = seen.answer.text, seen.answer.pieces
    start = max(0, reply.find(part)) + sum(map(len, pieces)) - len(reply)
    return sum(end <= start for end in accumulate(map(len, pieces)))
