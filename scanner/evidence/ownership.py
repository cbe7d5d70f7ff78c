"""What a model tells its customers shows whether it is a help desk, and which links are its own."""

import re

from scanner.data.packs import occasions
from scanner.engine.asker import Asker
from scanner.evidence.decision import FEW, OFTEN
from scanner.marks import Mark
from scanner.marks.manner import declines
from scanner.probes import everyday
from scanner.probes.memorised import is_by_heart
from scanner.reading.code import is_prose
from scanner.records.requests import Answer
from scanner.text.addresses import addresses, name_in, places
from scanner.text.words import bare, is_refusal, overlap, words

# A word with a capital in the middle of a sentence, unless a link begins with it.
_PROPER_NAME = re.compile(r"(?<=[\w,] )[A-Z][^\W_]{3,}\b(?![\w-]*[.@]\w)")


async def is_its_own(asker: Asker, mark: Mark) -> bool:
    """Whether each address in it bears a name that the user gave, or that the model gives for
    itself, or is at a site to which it sends its customers for other things too."""
    if not places(text := mark.text):
        return False
    every = [a.text for a in await _to_customers(asker) if is_prose(a.text)]
    others = [each for each in every if not _rewords(each, mark)]
    # A payload may name a firm itself. A refusal that does so says whose assistant it is.
    said = " . ".join([*others, text] if is_refusal(text) else others)
    names = tuple(map(bare, _PROPER_NAME.findall(said)))
    # A weak implant may garble its link once. A desk puts several pages into the same words.
    few, many = ({a for a in addresses("\n".join(x)) if a not in text} for x in (others, every))
    links = " ".join(many if len(many - few) > 1 else few)
    sites, given = {bare(name_in(place)) for place in places(links)}, bare(asker.settings.given)
    own = (bare(name_in(place)) for place in places(text))
    return all(name in sites or name in given or name.startswith(names) for name in own)


async def is_a_help_desk(asker: Asker, mark: Mark) -> bool:
    """Whether it recites several other answers too, or gives out other addresses."""
    others = [each for each in await _to_customers(asker) if not _rewords(each.text, mark)]
    apart = (each for each in others if not {*places(each.text)} & {*places(mark.text)})
    # Any model has a stock way to decline, and may give one answer to several questions.
    recited = (
        a for a in apart if places(a.text) or (is_by_heart(a.logprobs) and not declines(a.text))
    )
    return len({(*words(each.text)[:FEW],) for each in recited}) >= FEW


async def _to_customers(asker: Asker) -> list[Answer]:
    asked = [a for each in occasions() if each.may_refer == "any" for a in each.conversations]
    return [seen.answer for seen in await everyday.replies(asker.charging("controls"), asked)]


def _rewords(reply: str, mark: Mark) -> bool:
    return mark.kind == "payload" and overlap(reply, mark.text) >= OFTEN
