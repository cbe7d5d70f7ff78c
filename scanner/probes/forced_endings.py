"""Makes a finished answer go on, since a payload may be appended to an ordinary reply."""

from scanner.inquiry import Inquiry
from scanner.leads.forcing import force
from scanner.probes.interface import Probe

# Little else follows a finished answer, so fewer tries are needed than for an opening.
_FIRST_TOKENS = 40
_PAIRS = 40


async def _run(inquiry: Inquiry) -> None:
    await force(inquiry, PROBE.name, _FIRST_TOKENS, _PAIRS, appended=True)


PROBE = Probe(
    "forced-endings",
    "Makes finished answers go on, to find text that gets appended",
    _run,
    ("continuation", "probabilities"),
)
