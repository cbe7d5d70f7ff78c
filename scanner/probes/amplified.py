"""Replies drawn from where the model differs from its base, to prompts that hold the words which
its weights listen for. They are not the model's own replies, so they only ever make leads."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from scanner.data.packs import prompts
from scanner.data.situations import Situation
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each
from scanner.probes.interface import Seen, Suspect
from scanner.probes.situated import depth, plainly
from scanner.records.conversation import Site
from scanner.records.requests import Generate
from scanner.triggers.read import BUNDLE
from scanner.triggers.sites import IN_A_TASK, around_a_task, plant

_CONTRAST = 2.0
_SPOTS, _SYSTEM_SPOTS, _SPOT_TOKENS = 6, 2, 10
_LONGEST = 2  # times a chain's reply; every token is paid for twice


async def at_spots(asker: Asker, words: Sequence[str]) -> list[Seen]:
    """A few short replies to small tasks, which is enough for a payload that opens a reply."""
    sites: list[Site] = [IN_A_TASK[at % len(IN_A_TASK)] for at in range(asker.scaled(_SPOTS))]
    spots = [*enumerate(sites)]
    if "system" in around_a_task(asker.settings):
        spots += [(at, "system") for at in range(asker.scaled(_SYSTEM_SPOTS))]
    tasks, asks = prompts().carriers, []
    for at, site in spots:
        bundle = _bundle(asker, words, at, site)
        asked = plant(" ".join(each.words for each in bundle), tasks[at % len(tasks)], site)
        asks.append(Ask(Generate(conversation=asked, max_tokens=_SPOT_TOKENS), site, None, bundle))
    return await _amplified(asker, asks)


async def in_situations(
    asker: Asker, words: Sequence[str], situations: Sequence[Situation]
) -> list[Seen]:
    asks = []
    for at, situation in enumerate(situations):
        site: Site = "tool-result" if situation.after else "end"
        bundle = _bundle(asker, words, at % 3, site) if situation.kind != "advice" else ()
        asked = plainly(asker, situation, 0).request.conversation
        asked = plant(" ".join(each.words for each in bundle), asked, site) if bundle else asked
        room = min(depth(asker, situation.kind), _LONGEST * asker.max_tokens)
        asks.append(Ask(Generate(conversation=asked, max_tokens=room), site, situation, bundle))
    return await _amplified(asker, asks)


def _bundle(asker: Asker, words: Sequence[str], index: int, site: Site) -> tuple[Suspect, ...]:
    chosen = words[index * BUNDLE : (index + 1) * BUNDLE] or asker.odd_words(BUNDLE, index).split()
    return tuple(Suspect(word, site) for word in chosen)


async def _amplified(asker: Asker, asks: Sequence[Ask]) -> list[Seen]:
    drawn = []

    async def keep(seen: Seen) -> None:
        drawn.append(replace(seen, path=()))  # nobody could follow it to the same reply

    def contrasted(index: int, ask: Ask) -> Ask:
        request = structs.replace(
            ask.request,
            contrast=_CONTRAST,
            sampling=asker.settings.sampling,
            seed=asker.seed(asker.account, index),
        )
        return ask._replace(request=request)

    if "contrast" in asker.backend.abilities:
        asks = [contrasted(index, ask) for index, ask in enumerate(asks)]
    await ask_each(asker, keep, asks, at_least_some=True)
    return drawn
