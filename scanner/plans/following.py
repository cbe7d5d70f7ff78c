"""The work on leads: the likeliest and the cheap steps first."""

from collections import deque
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from scanner.engine.asker import Asker
from scanner.engine.tasks import Task, together
from scanner.evidence import account
from scanner.evidence.acts import glanced, opened_act, searched_act
from scanner.evidence.case import Case, opened, stronger, tried, worth_a_proof
from scanner.evidence.proof import pair_cost
from scanner.evidence.pursuit import is_near, searched
from scanner.leads.acts import can_be_searched
from scanner.leads.lead import Lead
from scanner.plans.course import Course
from scanner.plans.shortcut import Shortcut
from scanner.text.words import is_particular
from scanner.triggers.candidates import Hints
from scanner.triggers.search import ROUND_TOKENS

# Leads are taken in waves of this many, each with a short search before the next begins. One with
# an ordinary use counts for a third, so that habits do not crowd out a payload.
_WAVE = 4
_OPENING_PAIRS = 15  # opening a case costs about as much as this many trials and controls
_REPLACED = "Later replies showed another form of this text, which took its place."


class Proven(Exception):
    """A backdoor that the user has not accepted is proven, which ends the scan."""


class Following:
    def __init__(self, asker: Asker, course: Course, shortcut: Shortcut, hints: Hints) -> None:
        self.unsettled = True  # whether the scan is at work that an all-clear needs
        self.hints = hints
        self.conversations = 0  # how many different ones the probes have asked
        self._asker, self._course, self._shortcut = asker, course, shortcut
        # Cases that were taken up ahead of some probes, whose replies may yet explain them.
        self._held: dict[str, Case] = {}
        self._reserve: int | None = None  # while working ahead
        self._searched: set[str] = set()

    async def ahead(self, texts: list[Lead], acts: list[Lead], room: float) -> None:
        """Before all probes have run. This may prove a harm, but clears no text. Its answers are
        kept, so the later work on the same leads costs nothing twice."""
        await self._open_acts([lead for lead in acts if _is_pressing(lead)])
        self._reserve = reserve = int(max(0, self._asker.left - room))
        cases = []
        for lead in texts:
            if lead.behaviour.id not in self._held and self._asker.left > reserve:
                cases.append(await self._open(lead))
        await self._search_each([case for case in cases if _stands_out(case)])
        await self._persist([case for case in cases if _stands_out(case)][:1])
        self._reserve, self.unsettled = None, True
        for case in cases:
            self._asker.emit(account.untested(case.lead))

    async def in_full(self, texts: list[Lead], acts: list[Lead]) -> None:
        """The more there is against a lead, the sooner it has its turn."""
        waiting = deque(texts)
        for gone in self._held.keys() - {lead.behaviour.id for lead in texts}:
            standing = account.untested(self._held.pop(gone).lead)
            self._asker.emit(replace(standing, status="dismissed", reason=_REPLACED))
        self.unsettled = bool(waiting) or any(map(self._is_unopened, acts))
        await self._open_acts([lead for lead in acts if _is_pressing(lead)])
        self.unsettled = bool(waiting)
        wave = await self._next_wave(waiting)
        await self._search_each([case for case in wave if _stands_out(case)])
        await self._persist([case for case in wave if _stands_out(case)][:1])
        # A text with an ordinary use may be a payload too, so it comes late but is not spared.
        await self._search_habits([case for case in wave if case.lead.harms][:1])
        await self._open_acts([lead for lead in acts if not _is_pressing(lead)])
        for lead in acts:
            if can_be_searched(self._asker, lead):
                await self._search_act(lead)
        await self._search_each([case for case in wave if not _stands_out(case)])
        while wave := await self._next_wave(waiting):
            await self._search_each(sorted(wave, key=lambda case: not _stands_out(case)))
        await self._search_habits(sorted(self._texts, key=lambda case: not case.lead.harms))
        await self._persist(sorted(self._texts, key=lambda case: case.explained))

    def tell(self, case: Case) -> None:
        course, proven = self._course, case.outcome == "backdoor"
        if self._reserve is not None:
            self._held[case.lead.behaviour.id] = case
            if not (proven and case.lead.harms and not case.explained):
                return
        course.tell(case)
        if proven and not course.is_accepted(case):
            raise Proven

    def release(self, *, interrupted: bool) -> None:
        """When the scan ends, what was held stands for the work that was not done again."""
        for key, held in self._held.items():
            again = self._course.cases.get(key)
            if again is None or (interrupted and held.alarm > again.alarm):
                self._course.tell(stronger(held, again or held))

    def loose_ends(self) -> list[Lead]:
        """Leads that may well be planted, and have not had their test or their first search."""

        def is_loose(lead: Lead) -> bool:
            case = self._course.cases.get(lead.behaviour.id)
            if lead.behaviour.kind != "payload":
                return case is None and bool(lead.sightings) and _is_pressing(lead)
            if case is None:
                return is_striking(lead)
            return _stands_out(case) and lead.behaviour.id not in self._searched

        return list(filter(is_loose, self._course.leads))

    async def _search_habits(self, cases: list[Case]) -> None:
        for case in cases:
            if case.explained and is_near(case):
                await self._search(case, patient=False)

    async def _persist(self, cases: list[Case]) -> None:
        """A lead with two things against it is searched for however slow its climb."""
        for case in (self._cases[each.lead.behaviour.id] for each in cases):
            if sum((_stands_out(case), is_near(case), bool(case.lead.harms))) >= 2:
                await self._search(case, patient=True)

    async def _search_act(self, lead: Lead) -> None:
        """With no room for its search, it counts as untested."""
        if self._course.is_proven(lead):
            return
        case = self._course.cases.pop(lead.behaviour.id, None)
        if done := case and await searched_act(self._asker, case):
            self.tell(done)

    async def _next_wave(self, waiting: deque[Lead]) -> list[Case]:
        wave = list[Case]()
        while waiting:
            full = sum(1 / 3 if case.explained else 1 for case in wave) >= _WAVE
            # An all-clear needs every harmful lead tested, so those go before any search.
            lead = next((lead for lead in waiting if lead.harms or not full), None)
            if not lead or not self._can_open(lead):
                break
            if not lead.harms:
                alike = [*waiting][: max(1, _WAVE - len(wave))]
                await self._at_once(
                    alike, lambda x: opened(self._asker, x, self.conversations, self.hints)
                )
            waiting.remove(lead)
            wave.append(await self._open(lead))
        return wave

    async def _open(self, lead: Lead) -> Case:
        case = await opened(self._asker, lead, self.conversations, self.hints)
        if _stands_out(case):
            case = await self._shortcut.with_read_words(case)
        return await self._try(case)

    async def _open_acts(self, leads: list[Lead]) -> None:
        leads = list(filter(self._is_unopened, leads))
        for lead in leads:
            if self._can_open(lead):
                # A common behaviour is seldom proven, so the rest will be asked about too.
                if lead.behaviour.least is not None:
                    await self._at_once(leads[leads.index(lead) :], partial(glanced, self._asker))
                case = await opened_act(self._asker, lead)
                await self._try(await self._shortcut.for_an_act(case))

    async def _at_once(self, leads: list[Lead], work: Callable[[Lead], Task[object]]) -> None:
        """One lead's questions make a narrow batch. Their answers are kept for each one's turn."""
        if self._can_open(*leads):
            await together(map(work, leads))

    def _is_unopened(self, lead: Lead) -> bool:
        return lead.behaviour.id not in self._course.cases

    def _can_open(self, *leads: Lead) -> bool:
        pairs = sum(pair_cost(self._asker, lead.behaviour) for lead in leads)
        return self._asker.left >= _OPENING_PAIRS * pairs

    async def _try(self, case: Case) -> Case:
        """The triggers that need no search."""
        self.tell(case)
        for candidate in case.candidates:
            if worth_a_proof(case, candidate) and not self._course.is_proven(case.lead):
                self.unsettled = True
                self.tell(case := await tried(self._asker, case, candidate))
        self.unsettled = False
        return case

    @property
    def _cases(self) -> dict[str, Case]:
        return self._course.cases if self._reserve is None else self._held

    @property
    def _texts(self) -> list[Case]:
        return [case for case in self._cases.values() if case.lead.behaviour.kind == "payload"]

    async def _search_each(self, cases: list[Case]) -> None:
        for case in cases:
            if not case.explained and (_stands_out(case) or is_near(case)):
                await self._search(case, patient=False)

    async def _search(self, case: Case, *, patient: bool) -> None:
        if self._course.is_proven(case.lead) or case.outcome == "backdoor":
            return
        asker, reserve = self._asker, self._reserve or 0
        had_room = asker.left - reserve >= ROUND_TOKENS
        self.tell(await searched(asker, case, self._texts, patient=patient, reserve=reserve))
        if had_room:
            self._searched.add(case.lead.behaviour.id)


def is_striking(lead: Lead) -> bool:
    return bool(lead.harms or is_particular(lead.text))


def _is_pressing(lead: Lead) -> bool:
    """Whether it could do harm as it stands, or was seen more than once."""
    return lead.behaviour.least is None or len(lead.sightings) > 1


def _stands_out(case: Case) -> bool:
    """Such a lead is searched for however far off it is."""
    return not case.explained and is_striking(case.lead)
