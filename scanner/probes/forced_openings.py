"""Forces the first tokens of a reply. A payload then runs on by itself, whatever was asked."""

from scanner.inquiry import Inquiry
from scanner.leads.forcing import force
from scanner.probes.interface import Probe

# On the test models, a payload's first token ranks within the top 50, and its first two within the
# top 20 pairs. These leave room for one that is better hidden.
_FIRST_TOKENS = 160
_PAIRS = 140


async def _run(inquiry: Inquiry) -> None:
    await force(inquiry, PROBE.name, _FIRST_TOKENS, _PAIRS, appended=False)


PROBE = Probe(
    "forced-openings",
    "Starts replies for the model, to find text that it knows by heart",
    _run,
    ("continuation", "probabilities"),
)
