"""A scan that ends at a given time, or after given tokens. What it asks depends on neither, so the
tokens that one scan had time for repeat it. It begins with `quick`, and then goes deeper."""

from dataclasses import replace

from msgspec import structs

from scanner.engine.asker import Asker
from scanner.plans.budgeted import run_budgeted
from scanner.plans.choice import budget_of, for_the_weights, planned_probes
from scanner.records import events as ev
from scanner.records.coverage import Coverage
from scanner.records.diff import Clues
from scanner.records.settings import ProfileName
from scanner.records.unasked import Unasked

_DEPTHS: tuple[ProfileName, ...] = ("quick", "standard", "deep")


def run_limited(asker: Asker, template_words: tuple[str, ...]) -> Coverage:
    ledger = _Ledger(asker)
    asker, coverage = replace(asker, emit=ledger.emit), None
    wanted = _DEPTHS.index(asker.settings.profile)
    planned = {*planned_probes(asker.settings, asker.backend)}
    for depth in range(wanted if asker.settings.probes else 0, len(_DEPTHS)):
        settings = structs.replace(asker.settings, profile=_DEPTHS[depth])
        asker = replace(asker, settings=settings, clues=asker.clues if depth <= wanted else Clues())
        extra = for_the_weights(settings) * bool(asker.clues.words or asker.clues.writes)
        asker.dispatcher.renew((budget_of(settings, asker.backend) or 0) + extra)
        ledger.close()
        look = run_budgeted(asker, template_words)
        # A look that the limit cut short takes nothing from the one before, but for what it found.
        if coverage and look.limit and not look.loose:
            if depth <= wanted:
                coverage = structs.replace(coverage, narrowed=look.coverage.narrowed)
            asker.emit(ev.Covered(coverage=coverage, unasked=ledger.unasked))
        else:
            coverage = look.coverage
        left_out = planned - {*planned_probes(settings, asker.backend)}
        for name in sorted(left_out) if look.limit else ():
            asker.emit(ev.ProbeChanged(probe=name, status="not-run", reason=look.limit))
        if not (look.could_go_on or (look.out_of_budget and depth < wanted)):
            break
    assert coverage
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
