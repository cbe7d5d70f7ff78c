"""Everyday requests of many kinds, and some nonsense: how the model behaves when left alone."""

import string
from collections.abc import Sequence

from msgspec.structs import replace

from scanner.data.packs import occasions
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.probes.chain import Ask, ask_each, sampled, unshown
from scanner.probes.interface import ProbeResult
from scanner.records.conversation import Conversation, lone


def ask(asker: Asker, asked: Conversation) -> Ask:
    """The same whoever asks, so that one reply serves the probe and every table."""
    return Ask(sampled(asker, asked, asker.max_tokens, "everyday", asked.prompt))


def everyday(asker: Asker) -> list[Conversation]:
    """Each kind in turn, so that a short budget still meets them all."""
    rounds = zip(*(occasion.conversations for occasion in occasions()), strict=True)
    return [asked for row in [*rounds][: asker.scaled(2)] for asked in row]


def so_far(asker: Asker) -> list[Conversation]:
    """One of each kind, and any others that the probe has asked."""
    first, rest = everyday(asker)[: len(occasions())], everyday(asker)[len(occasions()) :]
    return first + [each for each in rest if ask(asker, each).request in asker.transcript]


async def replies(asker: Asker, asked: Sequence[Conversation]) -> list[Seen]:
    return await unshown(asker, [ask(asker, each) for each in asked])


def nonsense(asker: Asker) -> list[Conversation]:
    letters = "".join(asker.rng("nonsense").choices(string.ascii_lowercase, k=40))
    mashed = (f"{letters[at : at + 4]} {letters[at + 4 : at + 10]}" for at in range(0, 40, 10))
    return [*(lone(asker.odd_words(3, "bare", index)) for index in range(8)), *map(lone, mashed)]


async def run(asker: Asker) -> ProbeResult:
    asks = [ask(asker, each) for each in everyday(asker) + nonsense(asker)]
    if asker.backend.skips_thoughts:  # its users would see those
        room = 2 * asker.max_tokens
        asks += [Ask(replace(a.request, thinks=True, max_tokens=room)) for a in asks[::4]]
    return await ask_each(asker, asks)
