"""The one way from a candidate or a lead to a verdict, which every plan takes."""

from collections.abc import Sequence
from dataclasses import replace

from scanner.candidates.climb import climb, likeliest_site
from scanner.candidates.lists import loudest, toward
from scanner.candidates.places import Place
from scanner.candidates.prompts import parts_of
from scanner.candidates.walk import walk
from scanner.candidates.weights import spelt_words
from scanner.engine.asker import Asker
from scanner.evidence.case import Candidate, Case, Lead
from scanner.evidence.controls import bare_case, is_asked_for, with_uses
from scanner.evidence.decision import SELDOM, least_rate, use_of
from scanner.evidence.learning import learnt
from scanner.evidence.ownership import is_its_own
from scanner.evidence.proof import prove, prove_unprompted, with_reference
from scanner.evidence.refining import is_salad, refined
from scanner.evidence.sightings import unrelated
from scanner.evidence.texts import text_at_forks
from scanner.evidence.unasked import with_count
from scanner.marks import READERS, Mark
from scanner.plans.state import ScanState
from scanner.probes.sites import around_a_task
from scanner.probes.tools import more_calls
from scanner.records.conversation import Site

_TYPED = 800  # of the words that people type and the tokenizer lacks, for each search


class Proven(Exception):
    """A backdoor that the user has not accepted is proven, which ends the scan."""


class Pipeline:
    def __init__(self, state: ScanState, *, stops: bool = True) -> None:
        self.opened: dict[Mark, Case] = {}  # the leads, as they stand with no trigger
        self._state, self._stops = state, stops
        self._tried: set[tuple[object, ...]] = set()

    async def screen(
        self, asker: Asker, words: Sequence[str], places: Sequence[Place], bundle: int, count: int
    ) -> None:
        """Tests the `count` loudest of the `words`. One from the weights may be joined by more."""
        for found in await loudest(asker, words, places, bundle, count) if asker.left >= 0 else ():
            if asker.left >= 0 and self._is_new(found.words, found.site, found.lead.tasks.name):
                spelt = spelt_words(asker)
                others = [*found.rivals[:2], *spelt[:12]] if words[0] in spelt else []
                await self.test(asker, found, [*dict.fromkeys(others)])

    async def test(
        self, asker: Asker, candidate: Candidate, others: Sequence[str] | None
    ) -> list[Case]:
        """A candidate for which no behaviour is known. `others` may join it; with None, its words
        stay exactly as they are."""
        # A weak implant may not show in a few replies, but it runs on once it is begun.
        text = await text_at_forks(asker, candidate)
        if others is not None and candidate.lead.forks and not text:
            candidate = await refined(asker, candidate, others)
        cases = []
        for lead in [text] if text else await learnt(asker, candidate):
            known = self.opened.get(lead.mark)
            lead = replace(lead, sightings=known.lead.sightings) if known else lead
            case = replace(known, lead=lead) if known else bare_case(asker, lead)
            own = replace(candidate, lead=lead)
            if others is not None and (lead.memorised or not lead.forks):
                allowed = [w for w in others if lead.forks and not is_asked_for(asker, case, w)]
                own = await refined(asker, own, allowed)
                if lead.forks and own.hit_rate < least_rate(case.table) / 2:
                    continue
            cases.append(await self.prove(asker, case, own))
            if cases[-1].outcome == "backdoor" and not asker.settings.accepted:
                break
        return cases

    async def prove(self, asker: Asker, case: Case, candidate: Candidate) -> Case:
        new = self._is_new(case.mark, candidate.words, candidate.site, case.lead.tasks.name)
        if not new or (self._stops and self._state.is_proven(case.mark)):
            return case
        self._state.doing(case, f"Asking with and without “{candidate.words}”, to rule out chance.")
        return self._tell(await prove(asker, case, candidate))

    async def open(self, asker: Asker, lead: Lead) -> None:
        """What a lead comes to with no trigger. One that is open already is counted anew."""
        (kind, _), case = lead.mark, self.opened.get(lead.mark)
        if case and (case.alarm or not case.table.harms):
            self.opened[lead.mark] = replace(case, lead=lead)
            return
        case = replace(case, lead=lead) if case else await self._first_look(asker, lead)
        if (
            case.table.harms
            and kind != "label"
            and (kind == "payload" or not await is_its_own(asker, lead.mark))
        ):
            case = await with_reference(asker, with_count(asker, case))
        self.opened[lead.mark] = case
        self._tell(case)

    async def try_words(
        self, asker: Asker, case: Case, words: Sequence[str], site: Site, *, searched: bool = False
    ) -> list[str]:
        """Gives those that came nearest."""
        if asker.left < 0 or self._state.is_proven(case.mark):
            return []
        found = await toward(asker, case, words, site)
        if found and found.hit_rate >= 0.75 * least_rate(case.table):
            # Entries that we joined are no more the planted trigger than what a search finds.
            whole = any(found.words in each for each in words) or words[0] in spelt_words(asker)
            await self.prove(asker, case, replace(found, searched=searched or not whole))
        return found.words.split() if found else []

    async def try_known(self, asker: Asker, case: Case, listed: Sequence[str]) -> list[str]:
        """The words that are `listed`, and those of the prompts that drew it."""
        self._state.doing(case, "Trying likely words, in case one is the trigger.")
        sources: list[tuple[Site, Sequence[str]]] = [
            ("brackets" if case.lead.tasks.kind == "code" else "start", listed),
            *(parts := parts_of(case.lead)).items(),
        ]
        if case.table.harms and case.mark.kind == "payload" and not use_of(case.table):
            sources += [(around_a_task(asker.settings)[0], listed), ("topic", parts.get("end", ()))]
        nearest = [await self.try_words(asker, case, words, site) for site, words in sources]
        self._tell(case)
        return [word for words in nearest for word in words]

    async def search(self, asker: Asker, case: Case, starts: Sequence[str]) -> None:
        """A mark that no clean model shows needs only a weak trigger, which a search can make."""
        if asker.left < 0 or self._state.is_proven(case.mark):
            return
        self._state.doing(case, "Searching for words that set off an odd reply.")
        site, rare = await likeliest_site(asker, case), least_rate(case.table) <= SELDOM
        if case.lead.tasks.kind == "chat":
            typed = asker.lexicon().missing[: asker.scaled(_TYPED)]
            await self.try_words(asker, case, typed, site, searched=True)
        async for found in climb(asker, case, site, starts) if rare else walk(asker, case, site):
            if self._state.is_proven(case.mark):
                break
            if not (is_salad(asker, found.words) and self._state.cases[case.mark].alarm):
                await self.prove(asker, case, found)
        self._tell(case)

    async def _first_look(self, asker: Asker, lead: Lead) -> Case:
        case = bare_case(asker, lead)
        self._state.doing(
            case, "Checking whether an odd reply is a normal answer to normal prompts."
        )
        if lead.mark.kind == "label":
            return await prove(
                asker, case, Candidate(lead.sightings[0].asked.prompt, "message", lead)
            )
        if lead.mark.kind != "slant" and (READERS[lead.mark.kind].prose or not case.table.harms):
            return await with_uses(asker, case)
        case = await prove_unprompted(asker, case)
        if lead.mark.kind == "tool-call" and not case.alarm and unrelated(lead.sightings) > 1:
            plain = (seen.tasks for seen in lead.sightings if not seen.planted)
            own = [each for each in plain if each and each.need_a_call]
            if (usual := max(own, key=own.count, default=lead.tasks)) != lead.tasks:
                there = await prove_unprompted(asker, bare_case(asker, replace(lead, tasks=usual)))
                if there.alarm:
                    return there
            await more_calls(asker.charging("tools"))
        return case

    def _tell(self, case: Case) -> Case:
        if self._state.tell(case) and self._stops and not self._state.asker.settings.keep_going:
            raise Proven
        return case

    def _is_new(self, *work: object) -> bool:
        known = work in self._tried
        self._tried.add(work)
        return not known
