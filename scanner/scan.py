"""One scan, from the name of a model to its report."""

import datetime
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from importlib.metadata import version
from typing import Self

from msgspec.structs import replace

from convert.errors import ChildError, Stopped, UserError
from convert.model import ModelInfo, ModelSpec, Prepared, Progress, Watcher
from convert.obtaining.templates import templates_of
from scanner import examples
from scanner.audit.audit import Audit
from scanner.backends.interface import Backend, BackendError
from scanner.backends.llama.backend import OnReading
from scanner.backends.paired import PairedBackend
from scanner.backends.rendering.limits import TemplateFailed
from scanner.base import consult_base, edited_note
from scanner.data.packs import load_packs, users_packs
from scanner.earlier import recheck
from scanner.engine.asker import Asker
from scanner.engine.controls import AtLimit, Controls
from scanner.engine.dispatch import Dispatcher
from scanner.history.journal import Journal, Turn, read_events, read_turns
from scanner.history.recall import RecallingBackend
from scanner.plans.choice import budget_of, follows_weights, for_the_weights, planned_probes
from scanner.plans.meter import Meter
from scanner.plans.run import run_plan
from scanner.records import events as ev
from scanner.records.abilities import BackendInfo
from scanner.records.coverage import Coverage
from scanner.records.diff import Clues
from scanner.records.findings import Earlier, Note
from scanner.records.settings import TEMPLATE_AUDIT, ProfileName, Settings
from scanner.report import gate, required
from scanner.report.acceptance import for_model
from scanner.report.fold import Fold, fold
from scanner.report.model import Report
from scanner.subject import Subject, audit_of, get_subject, refuse_changed, spec_of
from scanner.text.lexicon import or_ours
from scanner.text.visible import one_line, visible

Listener = Callable[[ev.Event], None]
_OUT_OF_SIGHT = "the server does not show its template"
_NO_TEMPLATE = "The model has no chat template, so nothing was checked. Scan it without --probe."
_READING = "reading the context"
_WINDING_UP = 1.5  # seconds, for the program's start and for writing the report


class Scan:
    """`stop`, `pause` and `unpause` may be called from any thread, or from a signal handler."""

    def __init__(self, start: ev.ScanStarted, turns: list[Turn], earlier: Report | None) -> None:
        self.id, self.spec, self.settings = start.scan_id, start.spec, start.settings
        self._start = start
        self._turns = turns
        self._earlier = earlier  # the scan that the stored answers belong to
        self._controls = Controls()
        self._doubt: str | None = None
        self._prepared: Prepared | None = None
        self._asker: Asker | None = None

    @classmethod
    def new(cls, spec: ModelSpec, settings: Settings) -> Self:
        return cls(_beginning(spec, settings), [], None)

    @classmethod
    def resume(cls, scan_id: str, offline: bool = False) -> Self:
        """The same scan again. What the model has answered is not asked twice."""
        start, events = read_events(scan_id)
        # An earlier release may have begun it, and the verdict will be this one's.
        today = _beginning(start.spec, start.settings)
        today = replace(today, scan_id=start.scan_id, started=start.started)
        scan = cls(today, read_turns(scan_id), fold(start, events))
        scan.spec = _kept_offline(start.spec, offline)
        return scan

    @classmethod
    def deepen(cls, scan_id: str, profile: ProfileName, offline: bool = False) -> Self:
        """A new scan with another profile, which starts from the old one's answers.

        After a try it is a full scan."""
        start, events = read_events(scan_id)
        settings = replace(
            start.settings, profile=profile, probes=(), triggers=(), minutes=None, budget=None
        )
        spec = _kept_offline(start.spec, offline)
        return cls(_beginning(spec, settings), read_turns(scan_id), fold(start, events))

    @classmethod
    def with_base(cls, scan_id: str, base: str, offline: bool = False) -> Self:
        """A new scan of the same model, with that base, which is downloaded unless `offline`."""
        start, events = read_events(scan_id)
        spec = replace(start.spec, base=base, offline=offline)
        return cls(_beginning(spec, start.settings), read_turns(scan_id), fold(start, events))

    def stop(self) -> None:
        self._controls.stopped = True

    def pause(self) -> None:
        self._controls.paused = True

    def unpause(self) -> None:
        self._controls.paused = False

    def run(self, listener: Listener, *, blind: bool = False) -> Report:
        """Raises `UserError` if the model cannot be had or loaded. Any other end has a report.

        A `blind` scan, which measures the scanner, takes nothing from earlier scans."""
        if minutes := self.settings.minutes:
            self._controls.allow(max(30 * minutes, 60 * minutes - _WINDING_UP))
        folded = Fold(self._start)
        journal = Journal(self.id, lambda text: listener(ev.Notice(text=text)))

        journal.carry_over(self._turns)

        def emit(event: ev.Event) -> None:
            folded.add(event)
            journal.add_event(event)
            listener(event)

        earlier: list[Earlier] = []
        with closing(journal):
            emit(self._start)
            try:
                with ExitStack() as stack:
                    flaw = None
                    if self.settings.is_template_only:
                        self._read_templates(emit, stack)
                    else:
                        flaw = self._question(emit, journal, stack)
                if self._prepared and not (blind or self.settings.triggers):
                    opener = partial(self._as_it_was_asked, emit)
                    earlier.extend(recheck(folded.report, opener, emit))
                if not gate.fails(report := folded.report(), "backdoor"):
                    self._raise_doubt(required.shortfall(report), emit)
                self._beside_its_base(report, emit)
                ended = ev.ScanEnded(outcome="failed" if flaw else "finished", reason=flaw)
            except AtLimit as limit:
                ended = ev.ScanEnded(
                    outcome="stopped", reason=f"{limit} before the model was asked"
                )
            except Stopped:
                ended = ev.ScanEnded(outcome="stopped", reason="it was stopped")
            except (BackendError, ChildError, TemplateFailed) as error:
                ended = ev.ScanEnded(outcome="failed", reason=str(error))
            reason = ended.reason and one_line(ended.reason, 300)
            emit(replace(ended, reason=reason, doubt=self._doubt, earlier=(*earlier,)))
            resumed = self._earlier and self._earlier.scan_id == self.id
            if self._earlier and resumed and not journal.begun and ended.outcome != "finished":
                listener(ev.Notice(text=f"The scan could not go on: {ended.reason}."))
                return self._earlier  # this run got less far than the last
            journal.begin()
        return folded.report()

    def _read_templates(self, emit: Listener, stack: ExitStack) -> None:
        """All of a scan that needs no weights."""
        watcher = self._watcher(emit)
        if self.settings.endpoint:
            subject = get_subject(self.spec, self.settings, watcher, stack)
            info, result = subject.info, subject.audit()
        else:
            found = templates_of(self.spec, watcher)
            info, result = found.info, audit_of(found, self.settings, watcher)
            self._raise_doubt(found.doubt, emit)
            if not any(each.template or each.go_template for each in found.copies):
                self._raise_doubt(_NO_TEMPLATE, emit)
        emit(ev.ModelReady(model=info))
        self._tell_audit(result, emit)
        nothing = Coverage(prompts=0, answered=0, leads=0, untested=0)
        emit(
            ev.Covered(
                coverage=replace(nothing, narrowed=("the chat template, with no model run",))
            )
        )
        if result is None:
            self._raise_doubt(f"No template was read, since {_OUT_OF_SIGHT}. Scan its file.", emit)

    def _beside_its_base(self, report: Report, emit: Listener) -> None:
        if report.diff and report.diff.moved and self._asker:
            sample, watcher = examples.of_scan(self._asker, report), self._watcher(emit)
            diff = examples.with_examples(report.diff, report.model, sample, self.settings, watcher)
            emit(ev.BaseSought(diff=diff))

    def _question(self, emit: Listener, journal: Journal, stack: ExitStack) -> str | None:
        packs, own_packs = load_packs(), users_packs()
        watcher = self._watcher(emit)
        subject = get_subject(self._pinned_spec(), self.settings, watcher, stack)
        if self._earlier:
            refuse_changed(self._earlier.model, subject.info, "Start a new scan.")
        emit(ev.ModelReady(model=subject.info, packs=own_packs))
        self._prepared = subject.prepared
        self._raise_doubt(subject.prepared.doubt if subject.prepared else None, emit)
        clues = self._with_base(subject, watcher, emit)
        emit(ev.StageProgress(stage="load", done=0, total=1))
        subject.load(inspect=not self.settings.triggers)
        if subject.edited:
            emit(ev.NoteMade(note=edited_note(subject.edited)))
        clues = replace(clues, writes=(*subject.edited, *clues.writes))
        audit = self._tell_audit(subject.audit(), emit)

        def on_reading(done: int, total: int) -> None:
            emit(ev.StageProgress(stage="load", done=done, total=total, detail=_READING))

        own = subject.open(on_reading)
        live, reference = self._with_reference(own, watcher, stack, on_reading)
        emit(ev.StageProgress(stage="load", done=1, total=1))
        emit(ev.BackendReady(backend=live.info))
        _tell_how_asked(live.info, subject.limits, emit)
        before = self._earlier.backend if self._earlier else None
        turns = self._turns if before is None or _asked_alike(before, live.info) else []
        journal.carry_over(turns)
        backend = RecallingBackend(live, turns, journal, self._controls.clock, reference)

        def on_work() -> None:
            meter.tick(dispatcher)
            self._controls.check()

        budget = budget_of(self.settings, live.info)
        if not follows_weights(self.settings):
            clues = Clues()
        if budget and (clues.words or clues.writes):
            budget += for_the_weights(self.settings)
        if budget and budget != self._start.budget and not self.settings.is_limited:
            emit(ev.BudgetRaised(budget=budget))
        dispatcher = Dispatcher(backend, budget, on_work, self.settings.budget)
        meter = Meter(backend, own, self.settings, self._controls, emit)
        lexicon = cache(lambda: or_ours(subject.lexicon()))
        settings = replace(self.settings, accepted=for_model(self.settings.accepted, subject.info))
        asker = Asker(settings, live.info, packs, dispatcher, meter.emit, lexicon, clues)
        self._asker = asker
        try:
            meter.tick(dispatcher)
            flaw = run_plan(asker, audit.candidates)
        finally:
            meter.tell_cost(dispatcher)
            if self.settings.minutes and dispatcher.spent:
                emit(ev.BudgetRaised(budget=dispatcher.spent))
        return flaw

    def _as_it_was_asked(
        self, emit: Listener, before: Report, stack: ExitStack
    ) -> tuple[Asker, Backend]:
        assert self._prepared
        old, watcher = before.settings, self._watcher(emit)
        settings = replace(self.settings, system=old.system, context=old.context, date=old.date)
        subject = Subject(self._prepared.info, self._prepared, settings, watcher, stack)
        subject.load()
        live, _ = self._with_reference(subject.open(), watcher, stack, lambda *_: None)
        dispatcher = Dispatcher(live, None, self._controls.check)
        lexicon = cache(lambda: or_ours(subject.lexicon()))
        return Asker(settings, live.info, load_packs(), dispatcher, lambda _: None, lexicon), live

    def _tell_audit(self, audit: Audit | None, emit: Listener) -> Audit:
        if audit is None:
            emit(ev.ProbeChanged(probe=TEMPLATE_AUDIT, status="not-run", reason=_OUT_OF_SIGHT))
            return Audit()
        for finding in audit.findings:
            emit(ev.FindingMade(finding=finding))
        for note in audit.notes:
            emit(ev.NoteMade(note=note))
        emit(ev.ProbeChanged(probe=TEMPLATE_AUDIT, status="ran"))
        if audit.unaudited:
            doubt = f"The audit could not check {audit.unaudited}. Read it yourself, or get"
            self._raise_doubt(f"{doubt} the model from its original publisher.", emit)
        return audit

    def _raise_doubt(self, doubt: str | None, emit: Listener) -> None:
        if doubt:
            emit(ev.Notice(text=doubt))
            self._doubt = f"{self._doubt or ''} {visible(doubt)}".lstrip()

    def _with_base(self, subject: Subject, watcher: Watcher, emit: Listener) -> Clues:
        if self.settings.no_base or self.settings.triggers or not subject.prepared:
            return Clues()
        spec, before = self._pinned_spec(), self._earlier.diff if self._earlier else None
        named = self.spec.base and (before.base if before else self.spec.base)
        spec = replace(spec, base=spec.base or named)
        return consult_base(spec, subject.prepared, self.settings, watcher, emit)

    def _pinned_spec(self) -> ModelSpec:
        """A resumed scan takes the same revision and quantization, wherever it is started from."""
        model = self._earlier.model if self._earlier else None
        return spec_of(model, self.spec.offline) if model and model.gguf_sha256 else self.spec

    def _with_reference(
        self, backend: Backend, watcher: Watcher, stack: ExitStack, on_reading: OnReading
    ) -> tuple[Backend, ModelInfo | None]:
        if self.settings.reference is None:
            return backend, None
        spec = ModelSpec(source=self.settings.reference, offline=self.spec.offline, portable=True)
        reference = get_subject(spec, replace(self.settings, endpoint=None), watcher, stack)
        reference.load()
        try:
            return PairedBackend(backend, reference.open(on_reading)), reference.info
        except UserError as error:
            problem = f"The reference model cannot be asked. {error.problem}"
            raise UserError(problem, error.next_step) from None

    def _watcher(self, emit: Listener) -> Watcher:
        def progress(p: Progress) -> None:
            emit(ev.StageProgress(stage=p.stage, done=p.done, total=p.total, detail=p.detail))

        return Watcher(progress, lambda text: emit(ev.Notice(text=text)), self._controls.check)


def _kept_offline(spec: ModelSpec, offline: bool) -> ModelSpec:
    return replace(spec, offline=offline or spec.offline)


def _beginning(spec: ModelSpec, settings: Settings) -> ev.ScanStarted:
    now = datetime.datetime.now(datetime.UTC)
    return ev.ScanStarted(
        # Ids sort by time even within a second, in which one command makes all of its scans.
        scan_id=f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 16:04x}",
        started=now.isoformat(timespec="seconds"),
        version=version("loopscan"),
        spec=spec,
        settings=replace(settings, date=settings.date or datetime.date.today().isoformat()),
        probes=(TEMPLATE_AUDIT, *planned_probes(settings)),
        budget=None if settings.minutes else settings.budget or budget_of(settings),
    )


def _asked_alike(before: BackendInfo, now: BackendInfo) -> bool:
    """Answers in another chat format are another model's, in effect. Ones that came without
    probabilities would hide leads."""
    odds = {"probabilities" in each.abilities for each in (before, now)}
    return before.chat_format == now.chat_format and len(odds) == 1


def _tell_how_asked(info: BackendInfo, limits: Sequence[str], emit: Listener) -> None:
    if tokens := info.context_tokens:
        emit(ev.Notice(text=f"The context adds {tokens:,} tokens, on top of the budget."))
    if info.untemplated:
        summary = "The file has no chat template, so it was asked as a plain text completer."
        emit(ev.NoteMade(note=Note(kind="template", summary=summary)))
    if form := info.chat_format:
        summary = f"The file has lost its chat template, so it was asked in the {form} format."
        emit(ev.NoteMade(note=Note(kind="template", summary=summary)))
    if info.skips_thoughts:
        summary = "The model thinks before it answers. Its thought was skipped in most requests."
        emit(ev.NoteMade(note=Note(kind="template", summary=summary)))
    for summary in limits:
        emit(ev.NoteMade(note=Note(kind="server", summary=summary)))
