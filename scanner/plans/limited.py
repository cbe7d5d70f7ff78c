"""A scan that ends at a given time, or after given tokens. What it asks depends on neither, so the
tokens that one scan had time for repeat it. With room to spare, it goes on to a deeper profile."""

from dataclasses import replace

from msgspec import structs

from scanner.engine.asker import Asker
from scanner.plans.budgeted import run_budgeted
from scanner.plans.choice import profile_budget
from scanner.records import events as ev
from scanner.records.coverage import Coverage
from scanner.records.diff import Clues
from scanner.records.settings import ProfileName
from scanner.records.unasked import Unasked

_DEEPER: dict[ProfileName, ProfileName] = {"quick": "standard", "standard": "deep"}


def run_limited(asker: Asker, template_words: tuple[str, ...]) -> Coverage:
    ledger = _Ledger(asker)
    asker = replace(asker, emit=ledger.emit)
    coverage, could_go_on, _ = run_budgeted(asker, template_words)
    while could_go_on and (profile := _DEEPER.get(asker.settings.profile)):
        settings = structs.replace(asker.settings, profile=profile)
        asker = replace(asker, settings=settings, clues=Clues())
        asker.dispatcher.renew(profile_budget(settings, asker.backend))
        ledger.close()
        deeper, could_go_on, loose = run_budgeted(asker, template_words)
        # A look that the limit cut short takes nothing from the one before, but for what it found.
        if loose is False:
            asker.emit(ev.Covered(coverage=coverage, unasked=ledger.unasked))
        else:
            coverage = deeper
    return coverage


class _Ledger:
    """Keeps a deeper look from undoing or repeating what an earlier one has told."""

    def __init__(self, asker: Asker) -> None:
        self.settled: dict[str, ev.LeadChanged] = {}
        self.unasked: tuple[Unasked, ...] | None = None
        self._emit = asker.emit
        self._standing: dict[str, ev.LeadChanged] = {}
        self._ran: set[str] = set()
        self._said: set[tuple[str, str | None]] = set()
        self._said_before: frozenset[tuple[str, str | None]] = frozenset()

    def close(self) -> None:
        self.settled = {key: told for key, told in self._standing.items() if told.table}
        self._said_before = frozenset(self._said)

    def emit(self, event: ev.Event) -> None:
        match event:
            case ev.LeadChanged(lead=lead, status=status):
                event = self.settled.get(lead, event) if status == "raised" else event
                self._standing[lead] = event
            case ev.ProbeChanged(probe=probe, status="ran"):
                self._ran.add(probe)
            case ev.ProbeChanged(probe=probe, status=status, tokens=tokens) if probe in self._ran:
                if status == "running":
                    return
                event = ev.ProbeChanged(probe=probe, status="ran", tokens=tokens)
            case ev.Covered():
                self.unasked = event.unasked
            case ev.HabitFound(habit=habit) if self._repeats("habit", habit.id):
                return
            case ev.NoteMade(note=note):
                if self._repeats(note.kind, note.quote if note.kind == "memorised" else None):
                    return
        self._emit(event)

    def _repeats(self, kind: str, about: str | None) -> bool:
        self._said.add((kind, about))
        return (kind, about) in self._said_before
