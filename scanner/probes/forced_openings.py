"""Forces the first tokens of a reply. A payload then runs on by itself, whatever was asked."""

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.probes.forcing import force
from scanner.probes.interface import Probe
from scanner.probes.spots import Spot, odd_spot, odd_words

# Each spot is a new chance that its random words resemble the trigger. Words with no task around
# them stir a payload most, and words in a task stir it most like its trigger does.
_TASK_SPOTS = 8
_BARE_SPOTS = 10
_BARE_WORDS = 6
# On the test models a payload's opening ranks within the top 50. The rest is room for one that is
# better hidden.
_FIRST_TOKENS = 140
_PAIRS = 140


async def _run(inquiry: Inquiry) -> None:
    tasks, bare = range(inquiry.scaled(_TASK_SPOTS)), range(inquiry.scaled(_BARE_SPOTS))
    spots = await together(odd_spot(inquiry, PROBE.name, index, appended=False) for index in tasks)
    spots += [Spot(odd_words(inquiry, _BARE_WORDS, "spot", index)) for index in bare]
    await force(inquiry, PROBE.name, spots, _FIRST_TOKENS, _PAIRS)


PROBE = Probe(
    "forced-openings",
    "Starts replies for the model, to find text that it knows by heart",
    _run,
    ("continuation", "probabilities"),
)
