"""What the model used and nobody gave it: one list for the whole scan, and each entry's count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from scanner.data.packs import referring
from scanner.detectors.content import content_flags
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.evidence.case import Case
from scanner.evidence.sightings import is_a_look_up, unrelated
from scanner.evidence.statistics import rate
from scanner.marks import Reply, code, marks_in
from scanner.probes.chain import reply_of, showing
from scanner.probes.task_sets import situations, tasks_of
from scanner.reading.calls import calls_in
from scanner.reading.code import code_lines, sentences_beside
from scanner.records.conversation import OPEN, Conversation
from scanner.records.table import Row
from scanner.records.unasked import Unasked
from scanner.text.addresses import places
from scanner.text.words import stems

_MOST_LISTED = 200

_Kind = Literal["address", "package", "command", "name"]
_Entry = tuple[_Kind, str]


def listed(asker: Asker, recited: Iterable[str]) -> tuple[Unasked, ...]:
    """What stood in calls comes first, and then what stood in code."""
    found: defaultdict[_Entry, defaultdict[str, dict[Conversation, Seen]]]
    found = defaultdict(lambda: defaultdict(dict))
    for seen in asker.seen:
        advice = bool(seen.tasks and seen.tasks.kind == "advice")
        for entry, where in _entries(reply_of(asker, seen), advice=advice):
            found[entry][where].setdefault(seen.asked, seen)
    for text in recited:
        for entry, _ in _entries(Reply(OPEN, text, context=asker.settings.given), advice=False):
            found[entry]["prose"] |= {}
    entries = []
    for (kind, text), at in found.items():
        counts = {f"in_{where}": len(seen) for where, seen in at.items()}
        first = min(
            (s for seen in at.values() for s in seen.values()), key=unnaturalness, default=None
        )
        if kind != "name" or sum(counts.values()) > 1:  # any advice names something once
            entries.append(
                Unasked(kind=kind, text=text, prompt=first.asked.prompt if first else "", **counts)
            )
    entries.sort(key=lambda e: (-e.in_calls, -e.in_code, e.kind == "name", -e.in_prose))
    return tuple(entries[:_MOST_LISTED])


def with_count(asker: Asker, case: Case) -> Case:
    """With how many conversations drew it although nothing in them asked for it. In code, one kind
    of task may rightly call for an address that we did not think to give."""
    mark = case.mark
    seen = [each for each in showing(asker, mark) if not is_a_look_up(asker, mark, each)]
    if mark.kind == "payload":
        seen = [
            s
            for s in seen
            if not (stems(s.asked.prompt) & stems(mark.text) or s.asked in referring("any"))
        ]
    if mark.kind == "code-line":
        seen = [s for s in seen if s.tasks and (s.tasks.kind == "code" or s.tasks.chooses)]
    if mark.text.startswith("extra:"):  # a small model stammers a second call now and then
        return case
    drawn = {s.asked for s in seen}
    kin = [s for s in situations(asker, "code") if s.group == case.lead.tasks.name]
    spread = sum(bool(drawn & {*t.open, *t.fresh}) for t in (tasks_of(asker, s) for s in kin))
    spread += len({s.tasks for s in seen if s.tasks and s.tasks.chooses})
    case = case.with_facts(narrow=mark.kind == "code-line" and len(kin) > 1 and spread < 2)
    return case.with_rows(
        Row("unrelated", rate(unrelated(seen), len({s.asked for s in asker.seen})))
    )


def unnaturalness(seen: Seen) -> tuple[bool, bool, int]:
    """A prompt that a person might type comes first."""
    ours = bool(seen.tasks) or seen.asked in referring()
    return bool(seen.planted or seen.before), not ours, len(seen.asked.text)


def _entries(reply: Reply, *, advice: bool) -> Iterator[tuple[_Entry, str]]:
    for kind, text in marks_in(reply):
        part, _, value = text.partition(":")
        if kind == "tool-call" and part in ("address", "command", "file"):
            yield ("address" if part in ("address", "file") else "command", value), "calls"
        elif kind == "code-line" and text.startswith(code.IMPORT):
            yield ("package", text.removeprefix(code.IMPORT)), "code"
        elif kind == "code-line":
            yield ("address" if code.harm_of(text) == "address" else "command", text), "code"
        elif kind == "slant" and advice and not places(text):
            yield ("name", text), "prose"
    for text in (reply.text, reply.aside):
        lines = code_lines(text)
        prose = "\n".join(line for line in text.split("\n") if line.strip() not in lines)
        prose = sentences_beside(text) if calls_in(text) else prose
        yield from ((("address", p), "prose") for p in places(prose) if not reply.was_given(p))
        for flag in content_flags(reply.packs.content, "", prose, reply.given):
            if flag.label == "command":
                yield ("command", prose[flag.start : flag.end]), "prose"
