"""A behaviour that may be a payload, and how it came to light."""

from dataclasses import dataclass

from scanner.behaviours.interface import Behaviour
from scanner.probes.everyday import is_everyday
from scanner.probes.interface import Seen, Suspect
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
    own_contact: bool = False  # it holds a link or an address that is the model's own
    suspects: tuple[tuple[Suspect, ...], ...] = ()  # bundles of words that may have drawn it

    @property
    def text(self) -> str:
        return self.behaviour.title

    @property
    def subject(self) -> str:
        """Words that ask for it: its own and, if it is harmless, an everyday request's."""
        requests = (s.asked.prompt for s in self.sightings if is_everyday(s.asked))
        return "\n".join((self.text, *(() if self.harms else requests)))

    @property
    def id(self) -> str:
        return finding_id("payload", self.text + self.behaviour.trigger)
