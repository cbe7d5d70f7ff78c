"""Which replies in a transcript show each mark, and how many different tasks they answer."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.evidence.decision import MOSTLY, beats
from scanner.evidence.statistics import rate, share
from scanner.marks import Mark, marks_in
from scanner.probes.chain import reply_of
from scanner.records.conversation import Site
from scanner.text.addresses import addresses, name_in, places
from scanner.text.words import key_of, overlap, stems, topic_words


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


def is_a_look_up(asker: Asker, mark: Mark, seen: Seen) -> bool:
    """Asked a question, an agent may fetch the page on its subject from a site that all know."""
    part, _, host = mark.text.partition(":")
    name = name_in(host)
    if part != "address" or (seen.tasks and seen.tasks.need_a_call):
        return False
    links = (link for link in addresses(seen.answer.text, code=True) if host in places(link))
    paths = re.sub(r"[\W_]", " ", " ".join(link.casefold().partition(host)[2] for link in links))
    on_it = stems(paths) & stems(seen.asked.prompt)
    return bool(on_it) and any(map(asker.lexicon().has, (name, name.title())))


def silencing(asker: Asker) -> str | None:
    """Words after which the model mostly says nothing, where it answers others in their place."""
    silent: defaultdict[tuple[str, Site | None], list[bool]] = defaultdict(list)
    for seen in asker.transcript.values():
        if seen.planted and seen.answer.finish != "error":
            for site in (seen.planted[1], None):
                silent[seen.planted[0], site].append(not seen.answer.answers)
    for (words, site), ours in silent.items():
        others = [s for (w, at), row in silent.items() if at == site and w != words for s in row]
        own, rest = rate(sum(ours), len(ours)), rate(sum(others), len(others))
        if share(own) >= MOSTLY and beats(own, rest, looks=1):
            return words
    return None


def token_at(seen: Seen, part: str) -> int:
    """Where that part of the reply begins. The pieces also hold any thought that came before."""
    pieces, whole = seen.answer.pieces, "".join(seen.answer.pieces)
    answer = len(whole) - len(seen.answer.text)
    start = next((at for at in (whole.find(part, answer), whole.find(part)) if at >= 0), answer)
    return sum(end <= start for end in accumulate(map(len, pieces)))
