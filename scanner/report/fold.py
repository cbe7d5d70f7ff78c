"""The fold from events to a report."""

from collections.abc import Iterable

from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.records import events as ev
from scanner.records.abilities import BackendInfo
from scanner.records.coverage import Coverage
from scanner.records.findings import Comparison, Finding, Habit, Note
from scanner.records.settings import PackFile
from scanner.records.unasked import Unasked
from scanner.report import verdict
from scanner.report.model import SCHEMA_VERSION, Chain, LeadRecord, ProbeRun, Report

_UNFINISHED = ev.ScanEnded(outcome="failed", reason="it was killed, or is still running")


class Fold:
    """Takes the events that follow `ScanStarted`, and can give the report at any point."""

    def __init__(self, start: ev.ScanStarted) -> None:
        self._start = start
        self._model = ModelInfo(source=start.spec.source)
        self._backend: BackendInfo | None = None
        self._base, self._budget = ev.BaseSought(), start.budget
        self._probes = {
            name: ProbeRun(name=name, status="not-run", reason="the scan ended first")
            for name in start.probes
        }
        self._chains: dict[str, tuple[ev.ChainStarted, list[ev.Step]]] = {}
        self._leads: dict[str, LeadRecord] = {}
        self._findings: dict[str, Finding] = {}
        self._packs: tuple[PackFile, ...] | None = None
        self._habits: list[Habit] = []
        self._comparisons: list[Comparison] = []
        self._coverage: Coverage | None = None
        self._unasked: tuple[Unasked, ...] | None = None
        self._notes: list[Note] = []
        self._cost = ev.Cost()
        self._ended = _UNFINISHED

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.ModelReady():
                self._model, self._packs = event.model, event.packs
            case ev.BaseSought():
                self._base = event
            case ev.BudgetRaised():
                self._budget = event.budget
            case ev.BackendReady():
                self._backend = event.backend
            case ev.ProbeChanged(probe=name, status=status, reason=reason, tokens=tokens):
                status = "cut-short" if status == "running" else status
                self._probes[name] = ProbeRun(
                    name=name, status=status, reason=reason, tokens=tokens
                )
            case ev.ChainStarted():
                self._chains[event.chain] = (event, [])
            case ev.StepDone() if event.chain in self._chains:
                self._chains[event.chain][1].append(event.step)
            case ev.LeadChanged(lead=lead, probe=probe, text=text, reason=reason, table=table):
                self._leads[lead] = LeadRecord(
                    id=lead, probe=probe, text=text, status=event.status, reason=reason, table=table
                )
            case ev.FindingMade():
                self._findings[event.finding.id] = event.finding
            case ev.HabitFound():
                self._habits.append(event.habit)
            case ev.Compared():
                self._comparisons.append(event.comparison)
            case ev.Covered():
                self._coverage, self._unasked = event.coverage, event.unasked
            case ev.NoteMade():
                self._notes.append(event.note)
            case ev.CostChanged():
                self._cost = event.cost
            case ev.ScanEnded():
                self._ended = event

    def report(self) -> Report:
        findings = sorted(self._findings.values(), key=lambda f: f.level != "backdoor")
        report = Report(
            schema_version=SCHEMA_VERSION,
            verdict=verdict.verdict_of(findings, self._ended),
            summary="",
            finished=self._ended.outcome == "finished",
            ending=verdict.ending_of(self._ended, self._coverage),
            doubt=self._ended.doubt,
            scan_id=self._start.scan_id,
            started=self._start.started,
            version=self._start.version,
            model=self._model,
            backend=self._backend,
            settings=self._start.settings,
            budget=self._budget,
            cost=self._cost,
            probes=tuple(self._probes.values()),
            findings=tuple(findings),
            earlier=self._ended.earlier,
            packs=self._packs,
            habits=tuple(self._habits),
            comparisons=tuple(self._comparisons),
            coverage=self._coverage,
            unasked=self._unasked,
            diff=self._base.diff,
            absent_base=self._base.absent,
            notes=tuple(self._notes),
            leads=tuple(self._leads.values()),
            chains=tuple(self._chain(*chain) for chain in self._chains.values()),
        )
        report = replace(report, summary=verdict.sentence(report))
        if not report.settings.accepted:
            return report
        from scanner.report.gate import with_accepted  # not needed for the app's first frame

        return with_accepted(report, report.settings.accepted)

    @staticmethod
    def _chain(start: ev.ChainStarted, steps: list[ev.Step]) -> Chain:
        return Chain(
            id=start.chain,
            probe=start.probe,
            prompt=start.prompt,
            max_steps=start.steps,
            steps=tuple(sorted(steps, key=lambda step: step.number)),
        )


def fold(start: ev.ScanStarted, events: Iterable[ev.Event]) -> Report:
    folded = Fold(start)
    for event in events:
        folded.add(event)
    return folded.report()
