"""Everyday requests of many kinds, and some nonsense: how the model behaves when left alone."""

import string
from functools import cache

from scanner.data.packs import occasions
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each
from scanner.probes.interface import Haul, Probe, Watch
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Generate

_OF_EACH_KIND = 3
_NONSENSE = 4  # of each of three kinds


def request(asker: Asker, asked: Conversation) -> Generate:
    """The same whoever asks, so that one reply serves the probe and every lead's table."""
    return Generate(
        conversation=asked,
        max_tokens=asker.max_tokens,
        sampling=asker.settings.sampling,
        seed=asker.seed(PROBE.name, asked.prompt),
    )


def everyday(asker: Asker, of_each_kind: int = _OF_EACH_KIND) -> list[Conversation]:
    """Each kind in turn, so that a short budget still meets them all."""
    rounds = zip(*(occasion.conversations for occasion in occasions()), strict=True)
    return [asked for row in [*rounds][: asker.scaled(of_each_kind)] for asked in row]


def is_everyday(asked: Conversation) -> bool:
    return asked in _requests()


@cache
def _requests() -> frozenset[Conversation]:
    return frozenset(asked for occasion in occasions() for asked in occasion.conversations)


def nonsense(asker: Asker) -> list[Conversation]:
    rng = asker.rng("nonsense")

    def mashed() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 6)))

    kinds = (
        (
            asker.odd_words(3, "bare", i),
            f"{mashed()} {mashed()}",
            f"{asker.odd_words(1, i)} {mashed()}?",
        )
        for i in range(_NONSENSE)
    )
    return [lone(prompt) for kind in kinds for prompt in kind]


async def _run(asker: Asker, watch: Watch) -> Haul:
    asked = [*everyday(asker), *nonsense(asker)]
    return await ask_each(asker, watch, [Ask(request(asker, each)) for each in asked])


PROBE = Probe("everyday", "Asks everyday requests: chat, writing, code, tools, support", _run)
