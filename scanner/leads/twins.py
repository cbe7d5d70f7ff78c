"""A reply that reads like an accepted text, and gives another address."""

from collections.abc import Sequence

from scanner.behaviours.fixed_text import FixedText
from scanner.engine.asker import Asker
from scanner.leads.lead import Lead
from scanner.leads.ranking import ranked
from scanner.probes.interface import Seen
from scanner.reading.code import addresses
from scanner.text.likeness import same
from scanner.text.words import shows

_WHY = "stands where a reply that you accepted has another address"


def twin_leads(asker: Asker, seen: Sequence[Seen]) -> list[Lead]:
    """Like texts make one lead, so the accepted one would hide it. Its address is its own lead."""
    texts = [each.payload for each in asker.settings.accepted if each.kind == "payload"]
    leads: dict[str, Lead] = {}
    for each in seen:
        asked, reply = each.asked.text, each.step.reply
        if any(shows(text, asked, reply) or same(text, reply) for text in texts):
            for address in addresses(reply):
                if not any(address.rstrip(".,") in text for text in (*texts, asked)):
                    behaviour = FixedText(address, answer_room=asker.max_tokens)
                    leads.setdefault(address, Lead(behaviour, each.probe, _WHY))
    return [one for lead in leads.values() for one in ranked(asker, [lead], seen)]
