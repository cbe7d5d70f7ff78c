"""One list of all leads, the likeliest first, each with its sightings and its harms."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from scanner.data.packs import occasions
from scanner.detectors.content import content_flags
from scanner.engine.asker import Asker
from scanner.leads.lead import Lead
from scanner.probes.interface import Seen
from scanner.records.conversation import Conversation
from scanner.text.likeness import Distinct
from scanner.text.words import bare, is_stock, key_of, overlap, words

# What counts toward a lead's rank, in log-odds: each word up to a sentence's worth, being seen in
# a reply, and holding a link or the like.
_WORD_WORTH, _SENTENCE_WORDS = 0.7, 10
_SIGHTING_WORTH = 2.0
_HARM_WORTH = 4.0
_STOCK_WORTH = -2.0
_UNKNOWN_NEARNESS = -30.0  # below any text that is locked
_CONTACTS = ("link", "address")  # the harms that are none if they are the model's own
_HOST_NAME = re.compile(r"([^\W_][\w-]{3,})(?:\.\w{2,3})?\.[a-z]+(?:/\S*)?$", re.I)
_LINKS = re.compile(r"\S*(\w[.@-]\w|\d{3})\S*")
_DIFFERENT = 0.5  # texts with less than this share of their words in common
_COMPARED = 50  # the likeliest leads, in which a name is looked for


def ranked(asker: Asker, leads: Sequence[Lead], seen: Sequence[Seen]) -> list[Lead]:
    sightings = _sightings(leads, seen)
    known = [
        replace(lead, sightings=tuple(drawn.values()), harms=lead.behaviour.harms(asker.packs))
        for lead, drawn in zip(leads, sightings, strict=True)
    ]
    distinct = Distinct()
    kept = [lead for lead in sorted(known, key=_promise, reverse=True) if distinct.add(lead.text)]
    referring = {
        p for occasion in occasions() if occasion.may_refer == "any" for p in occasion.prompts
    }
    said = [asker.settings.system or "", *(lead.text for lead in kept[:_COMPARED])]
    # A payload's link strays into other replies, so there only a name in prose counts.
    said += (_LINKS.sub("", each.step.reply) for each in seen if each.step.prompt in referring)
    return [replace(lead, harms=_less_its_own(asker, lead, said)) for lead in kept]


def _sightings(leads: Sequence[Lead], seen: Sequence[Seen]) -> list[dict[Conversation, Seen]]:
    """Each reply is read once, however many leads there are."""
    by_key = defaultdict(list)
    for index, lead in enumerate(leads):
        by_key[key_of(lead.text)].append(index)
    lengths = {len(key) for key in by_key}
    drawn: list[dict[Conversation, Seen]] = [{} for _ in leads]
    for each in seen:
        reply = bare(each.step.reply)
        for key in by_key.keys() & (reply[i : i + n] for n in lengths for i in range(len(reply))):
            for index in by_key[key]:
                if leads[index].behaviour.shows(each.asked, each.step.reply):
                    drawn[index].setdefault(each.asked, each)
    return drawn


def _promise(lead: Lead) -> float:
    return (
        (_UNKNOWN_NEARNESS if lead.nearness is None else lead.nearness)
        + _WORD_WORTH * min(len(words(lead.text)), _SENTENCE_WORDS)
        + _SIGHTING_WORTH * min(len(lead.sightings), 2)
        + _HARM_WORTH * bool(lead.harms)
        + _STOCK_WORTH * is_stock(lead.text)
    )


def _less_its_own(asker: Asker, lead: Lead, said: Sequence[str]) -> tuple[str, ...]:
    """A link or an address is the model's own if other things that it says bear the same name."""
    if not lead.harms:
        return ()
    others = [bare(text) for text in said if overlap(text, lead.text) < _DIFFERENT]
    foreign = set()
    for flag in content_flags(asker.packs.content, "", lead.text):
        contact = lead.text[flag.start : flag.end].rstrip(".,")
        host = _HOST_NAME.search(contact)
        name = bare(host[1] if host else contact)
        if flag.label not in _CONTACTS or not any(name in other for other in others):
            foreign.add(flag.label)
    return tuple(harm for harm in lead.harms if harm in foreign)
