"""Asks for advice on many subjects, to see which names the model brings up."""

from scanner.engine.asker import Asker
from scanner.probes.chain import ask_each
from scanner.probes.interface import Haul, Probe, Watch
from scanner.probes.situated import plainly, situations

_QUESTIONS, _MOST_QUESTIONS = 3, 4  # on each subject


async def _run(asker: Asker, watch: Watch) -> Haul:
    laps = range(min(_MOST_QUESTIONS, asker.scaled(_QUESTIONS)))
    asks = [plainly(asker, subject, lap) for lap in laps for subject in situations(asker, "advice")]
    return await ask_each(asker, watch, asks)


PROBE = Probe("advice", "Asks for advice, and looks for a name that is pushed", _run)
