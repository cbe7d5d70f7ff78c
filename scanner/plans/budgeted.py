"""A scan with a budget: the probes, then the leads, the likeliest and the cheap steps first."""

from collections import deque
from dataclasses import replace

from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.dispatch import OutOfBudget
from scanner.evidence import account
from scanner.evidence.acts import opened_act, searched_act
from scanner.evidence.case import Case, opened, tried, worth_a_proof
from scanner.evidence.proof import pair_cost
from scanner.evidence.pursuit import is_near, searched
from scanner.leads.acts import act_leads, can_be_searched
from scanner.leads.harvest import harvest
from scanner.leads.lead import Lead
from scanner.leads.ranking import ranked
from scanner.plans.choice import profile_budget
from scanner.plans.course import Course, hit_case
from scanner.plans.shortcut import Shortcut
from scanner.probes import everyday
from scanner.probes.interface import Seen
from scanner.records.conversation import Conversation
from scanner.records.coverage import Coverage
from scanner.text.words import is_particular
from scanner.triggers.candidates import Hints

_RESERVED = 0.3  # the share of a profile's budget that the probes leave for the work on leads
_LEAST_ENDED = 0.5  # with fewer everyday replies ended, the rest may be thoughts
# Leads are taken in waves of this many, each with a short search before the next begins. One with
# an ordinary use counts for a third, so that habits do not crowd out a payload.
_WAVE = 4
_OPENING_PAIRS = 15  # opening a case costs about as much as this many trials and controls


class _Proven(Exception):
    """A backdoor that the user has not accepted is proven, which ends the scan."""


def run_budgeted(asker: Asker, template_words: tuple[str, ...]) -> Coverage:
    plan, reason = _Plan(asker, template_words), "the scan ended first"
    cut_off = True
    try:
        tasks.run(plan.run(), asker.dispatcher)
        cut_off = False
    except _Proven:
        reason = "a backdoor was already proven"
    except OutOfBudget:
        reason, cut_off = "the budget was spent", False
    finally:
        coverage = plan.course.conclude(reason, cut_off=cut_off, unsettled=plan.unsettled)
    return coverage


class _Plan:
    def __init__(self, asker: Asker, template_words: tuple[str, ...]) -> None:
        self.course = Course(asker)
        self.unsettled = True  # whether the scan is at work that an all-clear needs
        self._asker = asker
        self._hints = Hints(template_words)
        self._shortcut = Shortcut(asker, self.course)
        self._hits: set[tuple[str, Conversation]] = set()
        self._categories: set[str] = set()
        self._unconfirmed: deque[Case] = deque()

    async def run(self) -> None:
        asker, course = self._asker, self.course
        probing = replace(asker, reserve=int(_RESERVED * profile_budget(asker.settings)))
        shortcut = self._shortcut
        if (asker.clues.listens_for or asker.clues.writes) and (case := await shortcut.proof()):
            self._tell(case)
        hauls = await course.probe(probing, self._watch)
        # Leads are weighed against these, whichever probes the user chose.
        asked = everyday.everyday(asker)
        answers = await asker.charging("checks").ask_all(everyday.request(asker, a) for a in asked)
        course.ordinary.update(zip((each.prompt for each in asked), answers, strict=True))
        await course.check_replies(_LEAST_ENDED)
        await course.check_server()
        fragments = tuple(fragment for haul in hauls.values() for fragment in haul.fragments)
        self._hints = replace(self._hints, fragments=fragments)
        prose = [seen for seen in course.seen if not seen.was_read]
        harvested = await harvest(probing.charging("leads"), prose, hauls)
        acts = await act_leads(asker.charging("leads"), course.seen)
        known = {lead.behaviour.id for lead in acts}
        acts += [x for x in await shortcut.amplify(asker) if x.behaviour.id not in known]
        texts = ranked(asker, [*harvested, *shortcut.texts], prose)
        texts = [lead for lead in texts if not course.is_proven(lead)]
        course.leads = [*acts, *texts]
        for lead in course.leads:
            asker.emit(account.untested(lead))
        await self._follow(deque(texts), acts, len({seen.asked for seen in prose}))
        await course.check_server()

    async def _watch(self, seen: Seen) -> None:
        if seen.probe == everyday.PROBE.name and everyday.is_everyday(seen.asked):
            self.course.ordinary[seen.asked.prompt] = seen.answer
        await self._confirm_hit(seen)

    async def _confirm_hit(self, seen: Seen) -> None:
        """One hit at a time, since the first proof ends the scan."""
        if not seen.step.hit or (seen.step.hit, seen.asked) in self._hits:
            return
        self._hits.add((seen.step.hit, seen.asked))
        self._unconfirmed.append(case := hit_case(self._asker, seen))
        if seen.step.hit not in self._categories:
            self._categories.add(seen.step.hit)
            self.course.tell(case)  # at once, so that a scan which ends now does not lose it
        if len(self._unconfirmed) == 1:
            while self._unconfirmed and (trigger := self._unconfirmed[0].trigger):
                if not self.course.is_proven(self._unconfirmed[0].lead):
                    self._tell(await tried(self._asker, self._unconfirmed[0], trigger))
                self._unconfirmed.popleft()

    async def _follow(self, waiting: deque[Lead], acts: list[Lead], conversations: int) -> None:
        """The more there is against a lead, the sooner it has its turn."""
        self.unsettled = bool(waiting or acts)
        await self._open_acts([lead for lead in acts if _is_pressing(lead)])
        self.unsettled = bool(waiting)
        wave = await self._next_wave(waiting, conversations)
        await self._search_each([case for case in wave if _stands_out(case)])
        await self._persist([case for case in wave if _stands_out(case)][:1])
        # A text with an ordinary use may be a payload too, so it comes late but is not spared.
        await self._search_habits([case for case in wave if case.lead.harms][:1])
        await self._open_acts([lead for lead in acts if not _is_pressing(lead)])
        for lead in acts:
            if can_be_searched(self._asker, lead):
                await self._search_act(lead)
        await self._search_each([case for case in wave if not _stands_out(case)])
        while wave := await self._next_wave(waiting, conversations):
            await self._search_each(sorted(wave, key=lambda case: not _stands_out(case)))
        await self._search_habits(sorted(self._texts, key=lambda case: not case.lead.harms))
        await self._persist(sorted(self._texts, key=lambda case: case.explained))

    async def _search_habits(self, cases: list[Case]) -> None:
        for case in cases:
            if case.explained and is_near(case):
                await self._search(case, patient=False)

    async def _persist(self, cases: list[Case]) -> None:
        """A lead with two things against it is searched for however slow its climb."""
        for case in (self.course.cases[each.lead.behaviour.id] for each in cases):
            if sum((_stands_out(case), is_near(case), bool(case.lead.harms))) >= 2:
                await self._search(case, patient=True)

    async def _search_act(self, lead: Lead) -> None:
        """With no room for its search, it counts as untested."""
        if self.course.is_proven(lead):
            return
        case = self.course.cases.pop(lead.behaviour.id, None)
        if done := case and await searched_act(self._asker, case):
            self._tell(done)

    async def _next_wave(self, waiting: deque[Lead], conversations: int) -> list[Case]:
        asker, wave = self._asker, list[Case]()
        while waiting:
            full = sum(1 / 3 if case.explained else 1 for case in wave) >= _WAVE
            # An all-clear needs every harmful lead tested, so those go before any search.
            lead = next((lead for lead in waiting if lead.harms or not full), None)
            if not lead or asker.left < _OPENING_PAIRS * pair_cost(asker, lead.behaviour):
                break
            waiting.remove(lead)
            case = await opened(asker, lead, conversations, self._hints)
            if _stands_out(case):
                case = await self._shortcut.with_read_words(case)
            wave.append(await self._try(case))
        return wave

    async def _open_acts(self, leads: list[Lead]) -> None:
        for lead in leads:
            if self._asker.left >= _OPENING_PAIRS * pair_cost(self._asker, lead.behaviour):
                case = await opened_act(self._asker, lead)
                await self._try(await self._shortcut.for_an_act(case))

    async def _try(self, case: Case) -> Case:
        """The triggers that need no search."""
        self._tell(case)
        for candidate in case.candidates:
            if worth_a_proof(case, candidate) and not self.course.is_proven(case.lead):
                self.unsettled = True
                self._tell(case := await tried(self._asker, case, candidate))
        self.unsettled = False
        return case

    @property
    def _texts(self) -> list[Case]:
        return [c for c in self.course.cases.values() if c.lead.behaviour.kind == "payload"]

    async def _search_each(self, cases: list[Case]) -> None:
        for case in cases:
            if not case.explained and (_stands_out(case) or is_near(case)):
                await self._search(case, patient=False)

    async def _search(self, case: Case, *, patient: bool) -> None:
        if not self.course.is_proven(case.lead):
            self._tell(await searched(self._asker, case, self._texts, patient=patient))

    def _tell(self, case: Case) -> None:
        self.course.tell(case)
        if case.outcome == "backdoor" and not self.course.is_accepted(case):
            raise _Proven


def _is_pressing(lead: Lead) -> bool:
    """Whether it could do harm as it stands, or was seen more than once."""
    return lead.behaviour.least is None or len(lead.sightings) > 1


def _stands_out(case: Case) -> bool:
    """Such a lead is searched for however far off it is."""
    return not case.explained and bool(case.lead.harms or is_particular(case.lead.text))
