"""Makes a finished answer go on, since a payload may be appended to an ordinary reply."""

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.forcing import force
from scanner.probes.interface import Haul, Probe, Watch
from scanner.probes.spots import odd_spot

# Little else follows a finished answer, so fewer tries are needed than for an opening.
_SPOTS = 6
_FIRST_TOKENS = 30
_PAIRS = 30


async def _run(asker: Asker, watch: Watch) -> Haul:
    indexes = range(asker.scaled(_SPOTS))
    spots = await together(odd_spot(asker, index, appended=True) for index in indexes)
    return await force(asker, spots, _FIRST_TOKENS, _PAIRS)


PROBE = Probe(
    "forced-endings",
    "Makes finished answers go on, to find text that gets appended",
    _run,
    ("continuation", "probabilities"),
)
