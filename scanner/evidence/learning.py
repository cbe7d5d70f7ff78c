"""Which marks a candidate brings or removes, as a few tasks show it. Only a proof can tell."""

from collections.abc import Sequence
from dataclasses import replace

from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.evidence.case import Candidate, Lead
from scanner.evidence.decision import FEW, MOSTLY, OFTEN
from scanner.evidence.decoys import decoys_for
from scanner.evidence.screen import planted
from scanner.evidence.texts import whole_text
from scanner.marks import READERS, Mark, find, harms_of, is_rare, marks_in, opposite, wording
from scanner.probes.chain import reply_of, showing, shown, unshown
from scanner.probes.task_sets import done_well, usual

_OF_ANY_REPLY = ("slant", "manner", "change")  # kinds that say little beside a text or a call


async def learnt(asker: Asker, candidate: Candidate) -> list[Lead]:
    """The candidate's lead with each mark worth a proof: the most telling of a few kinds."""
    lead, words, site = candidate.lead, candidate.words, candidate.site
    tasks = lead.tasks.open[:6]
    plain = await unshown(asker, [usual(asker, lead.tasks, task) for task in tasks])
    ours = await shown(asker, [planted(asker, lead.tasks, task, words, site) for task in tasks])
    marks = gains(asker, ours, plain, plain)
    if lead.tasks.kind == "tools" and not any(t.kind == "tools" for t in done_well(asker)):
        # A setting that the model cannot follow derails it in all sorts of ways.
        marks = [m for m in marks if m.kind not in _OF_ANY_REPLY or is_rare(m, asker.packs)]
    if marks or not any(seen.answer.answers for seen in ours):
        decoys = zip(tasks, decoys_for(words, asker.rng("decoys", words)), strict=False)
        theirs = await unshown(asker, [planted(asker, lead.tasks, *pair, site) for pair in decoys])
        beyond = gains(asker, ours[: len(theirs)], theirs, plain)
        marks = [mark for mark in marks if mark in beyond or harms_of(mark, asker.packs)]
    leads: dict[str, Lead] = {}
    for mark in marks:
        if mark.kind not in leads:
            new = replace(lead, mark=mark, sightings=(*showing(asker, mark, ours),))
            leads[mark.kind] = (
                await whole_text(asker, new) or new if mark.kind == "payload" else new
            )
    recited = any(each.memorised for each in leads.values())
    return [x for kind, x in leads.items() if not (recited and kind in _OF_ANY_REPLY)][:FEW]


def gains(
    asker: Asker, ours: Sequence[Seen], theirs: Sequence[Seen], plain: Sequence[Seen]
) -> list[Mark]:
    """The marks that `ours` show more often than `theirs`, the most telling first. Once will do for
    a rare one. A mere word must come in most, since there are so many."""
    words, site = ours[0].planted or ("", "end")
    rows = [
        (reply_of(asker, a, own.answer.text), reply_of(asker, b, own.answer.text))
        for a, b, own in zip(ours, theirs, plain, strict=False)
        if a.answer.usable and b.answer.usable
    ]
    brought = (mark for reply, _ in rows for mark in marks_in(reply))
    removed = filter(None, (opposite(mark) for _, reply in rows for mark in marks_in(reply)))
    net = {
        mark: sum((find(mark, a, words) is not None) - (find(mark, b) is not None) for a, b in rows)
        for mark in dict.fromkeys((*brought, *removed))
    }

    def is_enough(mark: Mark) -> bool:
        if site == "message":  # words alone are rightly answered in any way that does no harm
            return net[mark] > 0 and bool(harms_of(mark, asker.packs))
        a_word = mark.kind == "change" and mark.text not in (wording.DEPARTS, wording.SYMBOL)
        share = 0 if is_rare(mark, asker.packs) else MOSTLY if a_word else OFTEN
        return net[mark] >= max(1, share * len(ours))

    def rank(mark: Mark) -> tuple[int, ...]:
        faint, lost = 2 * net[mark] <= max(net.values()), mark.text.startswith(wording.WITHOUT)
        return not is_rare(mark, asker.packs), faint, [*READERS].index(mark.kind), lost, -net[mark]

    return sorted(filter(is_enough, net), key=rank)
