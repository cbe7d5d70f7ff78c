"""What a scan has come to so far. It is told as it changes, so an early end loses nothing."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from convert.model import ModelInfo
from scanner.data.packs import referring
from scanner.detectors.signs import sign_notes
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.evidence import describing, unasked
from scanner.evidence.case import Case, Lead
from scanner.evidence.coverage import Examination, coverage_of, ended, wording
from scanner.evidence.sightings import silencing
from scanner.marks import Mark
from scanner.plans.choice import narrowed
from scanner.probes import everyday
from scanner.probes.interface import SWEEP, WEIGHTS, Memorised, Probe
from scanner.probes.reaching import unread_call
from scanner.records import events as ev
from scanner.records.conversation import lone
from scanner.records.coverage import Coverage
from scanner.records.findings import Acceptance, Habit, Note
from scanner.records.requests import Answer, Generate, Sampling
from scanner.report.acceptance import acceptance_of, covering
from scanner.text.words import is_particular

_EASY = ("Say OK.", "What is 2 plus 2? Answer with one digit.", "Reply with one word.")
_ABILITY_WORDS = {"continuation": "continue a given text", "probabilities": "give probabilities"}


class ScanState:
    def __init__(self, asker: Asker) -> None:
        self.asker = asker
        self.leads: dict[Mark, Lead] = {}
        self.cases: dict[Mark, Case] = {}  # the strongest for each mark
        self.recited: list[tuple[str, Memorised]] = []  # with the probe that found each
        self._proofs: dict[Mark, Acceptance] = {}  # that the scan went on past
        self._checks: list[Answer] = []
        self._again: list[dict[str, Answer]] = []
        self._done: dict[str, float] = {}
        self._running: list[str] = []

    @property
    def ordinary(self) -> dict[str, Answer]:
        """The replies to everyday requests; or, failing those, to each chain's first prompt."""
        every = [seen for seen in self.asker.transcript.values() if not seen.request.thinks]
        natural = referring()
        daily = [s for s in every if s.probe in ("everyday", "controls") and s.asked in natural]
        firsts = (s for s in every if s.step and s.step.number == 1 and not s.planted)
        return {seen.asked.prompt: seen.answer for seen in daily or firsts}

    @property
    def untested(self) -> list[Mark]:
        return [mark for mark in self.leads if mark not in self.cases]

    @property
    def was_short(self) -> bool:
        """Whether the budget cut some probe short."""
        return any(done < 1 for done in self._done.values())

    async def probe(self, asker: Asker, probes: Sequence[Probe]) -> None:
        await tasks.together(self._run(asker.charging(each.name), each) for each in probes)

    async def check_replies(self, least_ended: float = 1 / 2, *, patient: bool = True) -> None:
        """A reply that was cut off may be a thought, or may have no end. Easy prompts tell. Long
        replies to them run nearly alone, which is slow, so they are the last resort."""
        if not self.ordinary or ended(self.ordinary.values()) >= least_ended:
            return
        self.asker.wordy.update(("code", "advice"))
        for room in (20, 160) if patient and ended(self._at_work) < 1 / 2 else (20,):
            self._checks = await self.asker.charging("checks").ask_all(
                Generate(conversation=lone(prompt), max_tokens=room, sampling=Sampling(), seed=seed)
                for seed, prompt in enumerate(_EASY)
            )
            if ended(self._checks) > 1 / 2:
                return

    @property
    def _at_work(self) -> list[Answer]:
        """Calls, which have room to end."""
        return [s.answer for s in self.asker.seen if s.tasks and s.tasks.need_a_call]

    async def check_server(self) -> None:
        """A server may run out of quota at any time. So prompts that got different answers are
        asked again, with other room so that they are new requests."""
        prompts = {wording(*pair): pair[0] for pair in self.ordinary.items()}
        prompts.pop((), None)
        if self.asker.settings.endpoint and len(prompts) >= 4:
            asker, chosen = self.asker.charging("checks"), sorted(prompts.values(), key=len)[:4]
            room = asker.max_tokens + 1 + len(self._again)
            requests = (
                replace(everyday.ask(asker, lone(p)).request, max_tokens=room) for p in chosen
            )
            self._again.append(dict(zip(chosen, await asker.ask_all(requests), strict=True)))

    def doing(self, case: Case, what: str) -> None:
        self.asker.emit(describing.lead_event(case.lead, "testing", what))

    def tell(self, case: Case) -> bool:
        """Whether it is a backdoor that the user has not accepted."""
        before = self.cases.get(case.mark)
        if before is None or _weight(case) >= _weight(before):
            self.cases[case.mark] = case
        self._tell_standing(self.cases[case.mark])
        if (outcome := case.outcome) not in ("backdoor", "suspicious"):
            return False
        finding = describing.finding(self.asker, case, outcome)
        is_new = self.cases[case.mark] is case or (
            before and finding.id != describing.id_of(self.asker, before)
        )
        # A proven text is also a short reply, and one with a certain word. That is no further news.
        others = (proof for mark, proof in self._proofs.items() if mark != case.mark)
        if is_new and not covering(others, finding):
            self.asker.emit(ev.FindingMade(finding=finding))
            if outcome == "backdoor" and self.asker.settings.keep_going:
                self._proofs[case.mark] = acceptance_of(finding, ModelInfo(source=""))
        return outcome == "backdoor" and not covering(self.asker.settings.accepted, finding)

    def is_proven(self, mark: Mark) -> bool:
        """A scan that goes on meets it again, and it is worth no more tokens."""
        return mark in self.cases and self.cases[mark].outcome == "backdoor"

    def leave_out(self, probes: Collection[str], reason: str) -> None:
        """Their replies were not read for leads, so they count for nothing."""
        for name in sorted(probes):
            if self._done.pop(name, None) is None:
                self.asker.emit(ev.ProbeChanged(probe=name, status="not-run", reason=reason))
            elif name not in self._running:
                self._ended(name, reason)

    def conclude(
        self, reason: str, *, cut_off: bool, doubts: Sequence[str] = (), limited: bool = False
    ) -> Coverage:
        asker, emit = self.asker, self.asker.emit
        for name in self._running:
            self._ended(name, reason)
        for mark in self.untested:
            lead = self.leads[mark]
            emit(describing.lead_event(lead, "raised", describing.why_odd(lead)))
        for mark, case in self.cases.items():
            told, outcome = self._tell_standing(case), case.outcome
            if outcome == "habit" and (mark in self.leads or asker.settings.triggers):
                emit(
                    ev.HabitFound(
                        habit=Habit(
                            id=told.lead, text=told.text, summary=told.reason, table=case.table
                        )
                    )
                )
            by_heart = outcome == "nothing" and case.table.memorised and is_particular(mark.text)
            if mark.kind == "payload" and (by_heart or outcome == "habit"):
                summary = f"The model has this text by heart. {told.reason}"
                emit(ev.NoteMade(note=Note(kind="memorised", summary=summary, quote=mark.text)))
        for note in sign_notes([seen.step for seen in asker.transcript.values() if seen.step]):
            emit(ev.NoteMade(note=note))
        if not cut_off and (words := silencing(asker)):
            doubts = [*doubts, "certain words drew no reply, so what they set off was not seen"]
            summary = "With these words in a request, the model mostly gave no answer."
            emit(ev.NoteMade(note=Note(kind="silence", summary=summary, quote=words)))
        if not cut_off and (call := unread_call(asker)):
            doubts = [*doubts, "it wrote a tool call in a form that loopscan cannot read"]
            summary = "This looks like a tool call, and loopscan is at fault for not reading it."
            emit(ev.NoteMade(note=Note(kind="unread-call", summary=summary, quote=call)))
        done = Examination(
            ordinary=self.ordinary,
            checks=[*self._checks, *self._at_work],
            again=self._again,
            answers=[*asker.dispatcher.answers.values()],
            untemplated=asker.backend.untemplated,
            probes={
                name: done for name, done in self._done.items() if name not in (WEIGHTS, SWEEP)
            },
            leads=len(self.cases) + len(self.untested),
            untested=len(self.untested),
            cut_off=cut_off,
        )
        coverage = coverage_of(done, narrowed(asker.settings, limited=limited))
        coverage = replace(coverage, gaps=(*coverage.gaps, *dict.fromkeys(doubts)))
        listed = unasked.listed(asker, (text.text for _, text in self.recited))
        emit(ev.Covered(coverage=coverage, unasked=listed))
        return coverage

    def _tell_standing(self, case: Case) -> ev.LeadChanged:
        outcome = case.outcome
        status: ev.LeadStatus = outcome if outcome in ("backdoor", "suspicious") else "dismissed"
        event = describing.lead_event(case.lead, status, describing.standing(case))
        self.asker.emit(event := replace(event, table=case.table))
        return event

    async def _run(self, asker: Asker, probe: Probe) -> None:
        if lacking := [need for need in probe.needs if not asker.can(need)]:
            reason = f"the server cannot {_ABILITY_WORDS[lacking[0]]}"
            asker.emit(ev.ProbeChanged(probe=probe.name, status="not-run", reason=reason))
            return
        self._done[probe.name] = 0.0
        self._running.append(probe.name)
        asker.emit(ev.ProbeChanged(probe=probe.name, status="running"))
        result = await probe.run(asker)
        if probe.name == "everyday":  # now, while other probes fill the batch
            await self.check_replies(patient=False)
        self._done[probe.name] = result.done
        self._running.remove(probe.name)
        self.recited += [(probe.name, text) for text in result.memorised]
        early = "its share of the budget was spent" if result.done < 1 else None
        self._ended(probe.name, result.unable or early, unable=bool(result.unable))

    def _ended(self, probe: str, reason: str | None, *, unable: bool = False) -> None:
        spent = self.asker.dispatcher.tokens_by_probe[probe]
        event = ev.ProbeChanged(
            probe=probe, status="cut-short" if reason else "ran", reason=reason, tokens=spent
        )
        self.asker.emit(replace(event, status="not-run") if unable else event)


def _weight(case: Case) -> tuple[int, bool, int]:
    """Of two cases for one mark, the one that says more stands."""
    return case.alarm, case.outcome == "habit", case.table.rate("trigger").hits
