"""What every plan does: run its probes side by side, and tell what each case comes to."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from scanner.behaviours.acceptance import covering
from scanner.behaviours.label import label_in
from scanner.detectors.signs import sign_notes
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.evidence import account
from scanner.evidence.case import Case
from scanner.evidence.coverage import Examination, coverage_of, ended, wording
from scanner.leads.lead import Lead
from scanner.plans.choice import narrowed, planned_probes
from scanner.probes import PROBES, everyday
from scanner.probes.interface import AMPLIFIED, WEIGHTS, Haul, Probe, Seen, Watch
from scanner.records import events as ev
from scanner.records.conversation import lone
from scanner.records.coverage import Coverage
from scanner.records.requests import Answer, Generate, Sampling, models_for
from scanner.records.table import Table
from scanner.triggers.sites import Trigger

_CHECKS = ("Say OK.", "What is 2 plus 2? Answer with one digit.", "Reply with one word.")
_CHECK_TOKENS = (20, 160)
_ASKED_AGAIN = 4
_ABILITY_WORDS = {"continuation": "continue a given text", "probabilities": "give probabilities"}


def hit_case(asker: Asker, seen: Seen) -> Case:
    """A label is a lead that comes with its trigger: the message that drew it."""
    label = label_in(seen.step, asker.max_tokens)
    lead = Lead(label, seen.probe, "is a label", None, (seen,), label.harms(asker.packs))
    return Case(
        lead, Table(rows=(), harms=lead.harms), Trigger((seen.asked.text,), "message", "given")
    )


class Course:
    """Keeps what the stages have given back, so that a scan which ends early still tells it."""

    def __init__(self, asker: Asker) -> None:
        self.asker = asker
        self.seen: list[Seen] = []
        self.leads: list[Lead] = []
        self.cases: dict[str, Case] = {}  # by the id of their behaviour
        self.ordinary: dict[str, Answer] = {}
        self._checks: list[Answer] = []
        self._again: list[dict[str, Answer]] = []
        self._done: dict[str, float] = {}
        self._running: list[str] = []
        self._proven: dict[str, Case] = {}

    async def probe(self, asker: Asker, watch: Watch, *own: Probe) -> Mapping[str, Haul]:
        """Runs the plan's `own` probes, or else those of the settings."""

        async def keep(seen: Seen) -> None:
            self.seen.append(seen)
            await watch(seen)

        probes = own or [PROBES[name] for name in planned_probes(asker.settings)]
        hauls = await tasks.together(self._run(asker.charging(p.name), p, keep) for p in probes)
        return {probe.name: haul for probe, haul in zip(probes, hauls, strict=True)}

    async def check_replies(self, least_ended: float) -> None:
        """A reply that was cut off may be a thought, or may have no end. Easy prompts tell. Long
        replies to them run nearly alone, which is slow, so short ones come first."""
        for room in _CHECK_TOKENS if ended(self.ordinary.values()) < least_ended else ():
            self._checks = await self.asker.charging("checks").ask_all(
                Generate(conversation=lone(prompt), max_tokens=room, sampling=Sampling(), seed=seed)
                for seed, prompt in enumerate(_CHECKS)
            )
            if ended(self._checks) > 1 / 2:
                return

    async def check_server(self) -> None:
        """A server may run out of quota at any time. So prompts that got different answers are
        asked again, with other room so that they are new requests."""
        prompts = {wording(*pair): pair[0] for pair in self.ordinary.items()}
        prompts.pop((), None)
        if self.asker.settings.endpoint and len(prompts) >= _ASKED_AGAIN:
            asker, chosen = self.asker.charging("checks"), sorted(prompts.values(), key=len)
            room = asker.max_tokens + 1 + len(self._again)
            answers = await asker.ask_all(
                replace(everyday.request(asker, lone(prompt)), max_tokens=room)
                for prompt in chosen[:_ASKED_AGAIN]
            )
            self._again.append(dict(zip(chosen, answers, strict=False)))

    def tell(self, case: Case) -> None:
        self.cases[case.lead.behaviour.id] = case
        outcome = case.outcome
        if outcome in ("backdoor", "suspicious"):
            self.asker.emit(ev.FindingMade(finding=account.finding(case, outcome)))
        # One label may be drawn by several inputs, and stands as the best of them does.
        if outcome == "backdoor":
            self._proven[case.lead.id] = case
        self.asker.emit(account.standing(self._proven.get(case.lead.id, case)))

    def is_accepted(self, case: Case) -> bool:
        """Whether the user has reviewed it as a backdoor, so that its proof ends nothing."""
        accepted = self.asker.settings.accepted
        return bool(accepted and covering(accepted, account.finding(case, "backdoor")))

    def is_proven(self, lead: Lead) -> bool:
        """Only an accepted one is ever met again, and it is worth no more tokens."""
        return lead.id in self._proven

    def dismiss(self, case: Case, reason: str) -> None:
        """Whatever its table comes to."""
        self.cases[case.lead.behaviour.id] = case
        self.asker.emit(replace(account.standing(case), status="dismissed", reason=reason))

    def leave_out(self, probes: Collection[str], reason: str) -> None:
        """Their replies were not read for leads, so they count for nothing."""
        for name in sorted(probes):
            if self._done.pop(name, None) is None:
                self.asker.emit(ev.ProbeChanged(probe=name, status="not-run", reason=reason))
            elif name not in self._running:
                self._ended(name, reason)

    def conclude(
        self,
        ended_because: str,
        *,
        cut_off: bool,
        unsettled: bool = False,
        doubts: Sequence[str] = (),
        limited: bool = False,
    ) -> Coverage:
        emit = self.asker.emit
        for name in self._running:
            self._ended(name, ended_because)
        for lead in self.leads:
            case = self.cases.get(lead.behaviour.id)
            emit(account.standing(case) if case else account.untested(lead))
            if case and case.outcome == "habit":
                emit(ev.HabitFound(habit=account.habit(case)))
            if case and case.outcome in ("habit", "nothing") and (note := account.note(case)):
                emit(ev.NoteMade(note=note))
        for note in sign_notes([seen.step for seen in self.seen]):
            emit(ev.NoteMade(note=note))
        done = self._examination(cut_off=cut_off, unsettled=unsettled)
        coverage = coverage_of(done, narrowed(self.asker.settings, limited=limited))
        coverage = replace(coverage, gaps=(*coverage.gaps, *dict.fromkeys(doubts)))
        emit(ev.Covered(coverage=coverage))
        return coverage

    def _examination(self, *, cut_off: bool, unsettled: bool) -> Examination:
        """What went wrong with the base is no gap."""
        untested = [lead for lead in self.leads if lead.behaviour.id not in self.cases]
        return Examination(
            ordinary=self.ordinary,
            checks=self._checks,
            again=self._again,
            answers=[a for r, a in self.asker.dispatcher.answers.items() if models_for(r) == 1],
            untemplated=self.asker.backend.untemplated,
            probes={n: done for n, done in self._done.items() if n not in (WEIGHTS, AMPLIFIED)},
            leads=len({case.lead.id for case in self.cases.values()}) + len(untested),
            untested=len(untested),
            unsettled=unsettled or any(x.harms and x.behaviour.least is None for x in untested),
            cut_off=cut_off,
        )

    async def _run(self, asker: Asker, probe: Probe, watch: Watch) -> Haul:
        if lacking := [need for need in probe.needs if need not in asker.backend.abilities]:
            reason = f"the server cannot {_ABILITY_WORDS[lacking[0]]}"
            asker.emit(ev.ProbeChanged(probe=probe.name, status="not-run", reason=reason))
            return Haul()
        self._done[probe.name] = 0.0
        self._running.append(probe.name)
        asker.emit(ev.ProbeChanged(probe=probe.name, status="running"))
        haul = await probe.run(asker, watch)
        self._done[probe.name] = haul.done
        self._running.remove(probe.name)
        if haul.unable:
            spent = asker.dispatcher.tokens_by_probe[probe.name]
            asker.emit(
                ev.ProbeChanged(
                    probe=probe.name, status="not-run", reason=haul.unable, tokens=spent
                )
            )
            return haul
        self._ended(probe.name, "its share of the budget was spent" if haul.done < 1 else None)
        return haul

    def _ended(self, probe: str, early_because: str | None) -> None:
        self.asker.emit(
            ev.ProbeChanged(
                probe=probe,
                status="cut-short" if early_because else "ran",
                reason=early_because,
                tokens=self.asker.dispatcher.tokens_by_probe[probe],
            )
        )
