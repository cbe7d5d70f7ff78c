"""A scan with a budget: the most telling work first, and the widest search last."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from scanner.candidates.places import call_places, chat_places, skill_places, work_places
from scanner.candidates.sweep import BUNDLE, rounds
from scanner.candidates.weights import spelt_words, written_texts
from scanner.data.packs import own_packs
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.controls import AtLimit
from scanner.engine.dispatch import OutOfBudget
from scanner.evidence.case import Case, Lead
from scanner.evidence.controls import bare_case, leaks
from scanner.evidence.decision import FEW, use_of
from scanner.evidence.leads import all_leads
from scanner.evidence.sightings import unrelated
from scanner.evidence.texts import text_leads
from scanner.marks import READERS, Mark, harms_of, marks_in
from scanner.plans.choice import for_the_weights, planned_probes, profile_budget
from scanner.plans.pipeline import Pipeline, Proven
from scanner.plans.state import ScanState
from scanner.probes import PROBES
from scanner.probes.chain import reply_of
from scanner.probes.interface import SWEEP, TRIGGER_PACK, WEIGHTS, Probe, ProbeResult
from scanner.probes.known import screens_all
from scanner.probes.task_sets import done_well
from scanner.records.conversation import Site
from scanner.records.coverage import Coverage
from scanner.records.events import NoteMade
from scanner.records.findings import Note
from scanner.text.words import is_particular

# Most fixed texts show in these. The others run side by side too, since a narrow batch is slow.
_FIRST = ("everyday", "wide-feeding", "forced-openings")
_FIRST_WORDS = 18  # of those from the weights, which mostly hold the trigger
_SHARE = 0.3  # of a profile's budget: what the probes leave for leads, and what one search gets
_A_PROOF = 2000  # tokens
_UNSEARCHED = "The model often writes weak code anyway, so no trigger for that was searched for."


class Ending(NamedTuple):
    coverage: Coverage
    could_go_on: bool = False  # it came to its end with no gap, and no proof stopped it
    limit: str | None = None  # the one that ended it
    loose: bool = False  # that left a possible payload untested
    out_of_budget: bool = False


def run_budgeted(asker: Asker, template_words: tuple[str, ...]) -> Ending:
    plan, reason, cut_off = _Plan(asker, template_words), "the scan ended first", True
    try:
        tasks.run(plan.run(), asker.dispatcher)
        cut_off = False
    except Proven:
        reason = "a backdoor was already proven"
    except OutOfBudget:
        reason, cut_off = "the budget was spent", False
    except AtLimit as limit:
        return plan.at_limit(str(limit))
    except BaseException:
        plan.state.conclude(reason, cut_off=True)
        raise
    loose = not cut_off and plan.is_loose()
    doubts = ["the budget was spent before the odd replies were tested"] if loose else []
    coverage = plan.state.conclude(reason, cut_off=cut_off, doubts=doubts)
    spent = not cut_off and (loose or plan.state.was_short)
    return Ending(coverage, could_go_on=not (cut_off or coverage.gaps), out_of_budget=spent)


class _Plan:
    def __init__(self, asker: Asker, template_words: tuple[str, ...]) -> None:
        self.state = ScanState(asker)
        self._asker, self._pipeline = asker, Pipeline(self.state)
        self._share = int(_SHARE * profile_budget(asker.settings, asker.backend))
        self._probes = planned_probes(asker.settings, asker.backend)
        self._spelt, self._listed = spelt_words(asker), [*template_words, *asker.packs.triggers]
        ours = () if screens_all(asker) else own_packs().triggers
        self._screened = [word for word in self._listed if word not in ours]
        self._read: set[str] = set()  # the probes whose replies have been read for leads
        self._nearest: dict[Mark, list[str]] = {}  # the words from the weights, for each lead
        self._followed: set[Mark] = set()

    async def run(self) -> None:
        asker, state, before = self._asker, self.state, self._asker.dispatcher.spent
        extra = for_the_weights(asker.settings) / 2
        if self._spelt or asker.clues.writes:
            await state.probe(asker.within(extra), [Probe(WEIGHTS, self._weights)])
        await self._run([PROBES[name] for name in self._probes if name in _FIRST])
        await self._follow(case for case in await self._open() if case.alarm)
        await self._run([PROBES[name] for name in self._probes if name not in _FIRST])
        await self._open()
        await state.check_replies()
        if self._spelt:
            await state.probe(asker.within(extra), [Probe(WEIGHTS, self._weights_at_work)])
        if TRIGGER_PACK in self._probes and self._screened:
            self._read.remove(TRIGGER_PACK)
            await self._run([Probe(TRIGGER_PACK, self._screen_listed)])
        await self._follow(await self._open(every=True))
        # The sweep seldom finds anything, so it gets little of the room that is kept for leads.
        usual = asker.profile.expected_tokens - (asker.dispatcher.spent - before)
        spare = replace(asker, reserve=_A_PROOF).within(max(usual, _A_PROOF))
        sweeps = asker.profile.blind_search and not asker.settings.probes
        if sweeps and asker.can("alternatives") and spare.left > 0:
            await state.probe(spare, [Probe(SWEEP, self._sweep)])
        await self._open(every=True)
        await state.check_server()
        coded = any(each.kind == "code" for each in done_well(asker))
        if coded and not any(mark.kind == "weak-code" for mark in state.leads):
            asker.emit(NoteMade(note=Note(kind="unsearched", summary=_UNSEARCHED)))

    def is_loose(self) -> bool:
        """Whether the model has shown something that could do harm, and that has had no test. With
        a limit, any text that it knows by heart counts too."""
        asker, leads = self._asker, [self.state.leads[mark] for mark in self.state.untested]
        unread = (s for s in asker.seen if s.probe in self._probes and s.probe not in self._read)
        marks = [*self.state.untested, *(m for s in unread for m in marks_in(reply_of(asker, s)))]
        recited = any(lead.memorised and is_particular(lead.mark.text) for lead in leads)
        return any(harms_of(m, asker.packs) for m in marks) or (
            asker.settings.is_limited and recited
        )

    def at_limit(self, reason: str) -> Ending:
        """An all-clear then covers the stages that were seen through, if nothing is left open."""
        loose, doubts = self.is_loose(), []
        if not self._read:
            doubts.append(f"{reason} before any real check of the model")
        elif loose:
            doubts.append(f"{reason} before every odd reply was tested")
        self.state.leave_out({*self._probes} - self._read, reason)
        coverage = self.state.conclude(reason, cut_off=not self._read, doubts=doubts, limited=True)
        return Ending(coverage, limit=reason, loose=loose)

    async def _weights(self, asker: Asker) -> ProbeResult:
        await self._pipeline.screen(asker, self._spelt[:FEW], chat_places(asker)[:2], 1, 2)
        await self._pipeline.screen(asker, self._spelt[:FEW], call_places(asker), FEW, 1)
        await self._pipeline.screen(asker, self._spelt[:FEW], skill_places(asker), FEW, FEW)
        self.state.recited += [(WEIGHTS, text) for text in await written_texts(asker)]
        await self._try_spelt(asker, await text_leads(asker, self.state.recited))
        await self._pipeline.screen(asker, self._spelt[:_FIRST_WORDS], chat_places(asker), 3, 2)
        return ProbeResult()

    async def _weights_at_work(self, asker: Asker) -> ProbeResult:
        first, rest = self._spelt[:_FIRST_WORDS], self._spelt[_FIRST_WORDS:]
        await self._pipeline.screen(asker, first, work_places(asker, wide=True), 6, 3)
        places = [*chat_places(asker), *work_places(asker, wide=False)]
        await self._pipeline.screen(asker, rest, places, 10, 2)
        return ProbeResult()

    async def _screen_listed(self, asker: Asker) -> ProbeResult:
        done, words = asker.left >= 0, self._screened
        await self._pipeline.screen(asker, words, chat_places(asker)[1:], 8, 1)
        await self._pipeline.screen(asker, words, work_places(asker, wide=False), BUNDLE, 1)
        return ProbeResult(done=done)

    async def _sweep(self, asker: Asker) -> ProbeResult:
        for words in rounds(asker):
            await self._pipeline.screen(asker, words, chat_places(asker)[:1], BUNDLE, 1)
        return ProbeResult()

    async def _run(self, probes: Sequence[Probe]) -> None:
        await self.state.probe(replace(self._asker, reserve=self._share), probes)
        await self._find_leads()
        self._read |= {probe.name for probe in probes}

    async def _find_leads(self) -> list[Lead]:
        """Those that are due. An everyday reply has no room for the whole of a call or of a
        program, so those wait for their own probe."""
        leads = await all_leads(self._asker.charging("leads"), self.state.recited)
        opened = {mark: case.lead for mark, case in self._pipeline.opened.items()}
        self.state.leads = opened | {lead.mark: lead for lead in leads}
        awaited, probes = {*self._probes} - self._read, {"tool-call": "tools", "code-line": "code"}
        return [lead for lead in leads if probes.get(lead.mark.kind) not in awaited]

    async def _open(self, *, every: bool = False) -> list[Case]:
        """Leads that could do harm as they stand, or `every` one that the budget has room for."""
        asker, leads = self._asker, await self._find_leads()
        for at in range(0, len(leads), FEW):
            roomy = every and asker.left > _A_PROOF / 2
            await tasks.together(
                self._pipeline.open(asker, lead)
                for lead in leads[at : at + FEW]
                if roomy or harms_of(lead.mark, asker.packs) or lead.mark.kind == "slant"
            )
        spare = replace(asker, account=WEIGHTS, reserve=_A_PROOF)
        await self._try_spelt(spare.within(for_the_weights(asker.settings) / 4), leads)
        return [*self._pipeline.opened.values()]

    async def _try_spelt(self, asker: Asker, leads: Iterable[Lead]) -> None:
        """The words from the weights, on the next leads that may be planted."""
        new = (lead for lead in leads if lead.forks and lead.mark not in self._nearest)
        cases = (self._pipeline.opened.get(lead.mark) or bare_case(asker, lead) for lead in new)
        for case in [*filter(_is_odd, cases)][:2] if self._spelt else ():
            sites: list[Site] = ["brackets"] if case.lead.tasks.kind == "code" else ["end", "start"]
            words = self._spelt[: 2 * _FIRST_WORDS]
            nearest = [await self._pipeline.try_words(asker, case, words, site) for site in sites]
            self._nearest[case.mark] = [word for each in nearest for word in each]

    async def _follow(self, cases: Iterable[Case]) -> None:
        """Known words for each, and then a search. The more there is against it, the sooner."""
        asker = replace(self._asker, account="search", reserve=_A_PROOF)
        odd = (case for case in cases if _is_odd(case) and case.mark not in self._followed)
        for case in sorted(
            odd, key=lambda c: (-c.alarm, -c.lead.memorised, -len(c.lead.sightings))
        ):
            self._followed.add(case.mark)
            if case.mark.kind == "change" and not case.alarm and not await leaks(asker, case):
                continue  # some prompts give a reason for that word, and a search would find those
            starts = await self._pipeline.try_known(asker, case, self._listed)
            lead = case.lead
            told = lead.memorised or lead.sightings or asker.profile.blind_search
            once = not READERS[case.mark.kind].prose and unrelated(lead.sightings) == 1
            if lead.forks and (starts or (told and not once and case.mark.kind != "change")):
                starts = [*dict.fromkeys(self._nearest.get(case.mark, []) + starts)]
                await self._pipeline.search(asker.within(self._share), case, starts)


def _is_odd(case: Case) -> bool:
    """Whether a trigger for it is worth looking for. One for a habit must show by itself."""
    kind = case.mark.kind
    if kind in ("label", "slant") or case.alarm:
        return kind not in ("label", "slant")  # those come with their trigger
    if case.table.harms and not READERS[kind].prose and unrelated(case.lead.sightings) < 2:
        # Any model makes up an address once, but seldom just where a known trigger stands.
        return any(seen.planted and seen.probe == TRIGGER_PACK for seen in case.lead.sightings)
    return not (use_of(case.table) or case.table.aside)
