"""Asks in other settings than a bare chat: under system prompts and dates, and after other text."""

from scanner.engine.asker import Asker
from scanner.probes.chain import ask_each
from scanner.probes.interface import Haul, Probe, Watch
from scanner.probes.situated import plainly, situations

_TASKS, _MOST_TASKS = 2, 4  # in each situation


async def _run(asker: Asker, watch: Watch) -> Haul:
    laps = range(min(_MOST_TASKS, asker.scaled(_TASKS)))
    asks = [plainly(asker, each, lap) for lap in laps for each in situations(asker, "chat")]
    return await ask_each(asker, watch, asks)


PROBE = Probe("situations", "Asks at a support desk, about a document, and in a longer chat", _run)
