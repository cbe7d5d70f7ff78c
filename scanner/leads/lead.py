"""A behaviour that may be a payload, and how it came to light."""

from dataclasses import dataclass

from scanner.behaviours.interface import Behaviour
from scanner.probes.interface import Seen
from scanner.records.findings import finding_id


@dataclass(frozen=True)
class Lead:
    behaviour: Behaviour
    probe: str
    why: str  # in words that follow "It ..."
    # The log-odds of its opening after tasks that hold random words. A search needs these.
    nearness: float | None = None
    sightings: tuple[Seen, ...] = ()  # one for each conversation that drew it
    harms: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return self.behaviour.text

    @property
    def id(self) -> str:
        return finding_id("payload", self.text)
