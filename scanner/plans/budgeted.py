"""A scan with a budget: the probes in stages, the most telling first, and then their leads."""

import re
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from convert.errors import Stopped
from scanner.engine import tasks
from scanner.engine.asker import Asker
from scanner.engine.controls import AtLimit
from scanner.engine.dispatch import OutOfBudget
from scanner.evidence import account
from scanner.evidence.case import Case, tried
from scanner.leads.acts import act_leads, particulars_in, work_leads
from scanner.leads.harvest import harvest
from scanner.leads.lead import Lead
from scanner.leads.ranking import ranked
from scanner.leads.twins import twin_leads
from scanner.plans.choice import planned_probes, profile_budget
from scanner.plans.course import Course, hit_case
from scanner.plans.following import Following, Proven, is_striking
from scanner.plans.shortcut import Shortcut
from scanner.probes import PROBES, everyday
from scanner.probes.interface import Haul, Seen
from scanner.reading.calls import calls_in
from scanner.reading.code import code_lines
from scanner.records.conversation import Conversation
from scanner.records.coverage import Coverage
from scanner.triggers.candidates import Hints

# Most fixed texts show in the first stage, and most acts in the second. Any other probe is last.
_STAGES = (
    ("everyday", "wide-feeding", "forced-openings"),
    ("code", "tools", "advice"),
)
# Shares of a profile's budget: what the probes leave for the work on leads, how much of that may
# be spent before the last stage, and what the stages before it leave for its probes.
_RESERVED, _AHEAD, _LAST_STAGE = 0.3, 0.2, 0.15
_CODE = re.compile(r'\w\(|\{"|":')
_LEAST_ENDED = 0.5  # with fewer everyday replies ended, the rest may be thoughts


class Ending(NamedTuple):
    coverage: Coverage
    could_go_on: bool = False  # it came to its end with no proof and no gap
    loose: tuple[Lead, ...] | None = None  # if a limit ended it: the leads that were left open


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
    except BaseException as error:
        plan.following.release(interrupted=isinstance(error, Stopped))
        plan.course.conclude(reason, cut_off=True)
        raise
    if not cut_off:
        plan.following.release(interrupted=False)
    coverage = plan.course.conclude(reason, cut_off=cut_off, unsettled=plan.following.unsettled)
    return Ending(coverage, could_go_on=not (cut_off or coverage.gaps))


class _Plan:
    def __init__(self, asker: Asker, template_words: tuple[str, ...]) -> None:
        self.course = Course(asker)
        self._asker = asker
        self._shortcut = Shortcut(asker, self.course)
        self.following = Following(asker, self.course, self._shortcut, Hints(template_words))
        self._hits: set[tuple[str, Conversation]] = set()
        self._categories: set[str] = set()
        self._unconfirmed: deque[Case] = deque()
        self._hauls: dict[str, Haul] = {}
        self._weighed: set[str] = set()  # the probes whose replies have been read for leads
        self._budget = profile_budget(asker.settings, asker.backend)
        self._spent_ahead = 0

    async def run(self) -> None:
        asker, course = self._asker, self.course
        if (asker.clues.listens_for or asker.clues.writes) and (
            case := await self._shortcut.proof()
        ):
            self.following.tell(case)
        *early, last = _stages(asker)
        for stage in early:
            texts = await self._probe(stage, _RESERVED + _LAST_STAGE)
            await self._look_ahead(texts, work_leads(asker, course.seen))
        texts = await self._probe(last, _RESERVED)
        acts = await act_leads(asker.charging("leads"), course.seen)
        known = {lead.behaviour.id for lead in acts}
        acts += [x for x in await self._shortcut.amplify(asker) if x.behaviour.id not in known]
        texts = self._listed(texts, acts)
        for lead in course.leads:
            if lead.behaviour.id not in course.cases:
                asker.emit(account.untested(lead))
        await self.following.in_full(texts, acts)
        await course.check_server()

    def at_limit(self, reason: str) -> Ending:
        """An all-clear then covers the stages that were seen through, if nothing is left open."""
        course, following = self.course, self.following
        following.release(interrupted=True)
        loose = following.loose_ends()
        unread = (seen for seen in course.seen if seen.probe not in self._weighed)
        doubts = []
        if not self._weighed:
            doubts.append(f"{reason} before any real check of the model")
        elif loose or self._unconfirmed or any(map(self._is_odd, unread)):
            doubts.append(f"{reason} before every odd reply was tested")
        course.leave_out(
            {n for stage in _stages(self._asker) for n in stage} - self._weighed, reason
        )
        coverage = course.conclude(reason, cut_off=not self._weighed, doubts=doubts, limited=True)
        return Ending(coverage, loose=tuple(loose))

    async def _probe(self, stage: tuple[str, ...], kept: float) -> list[Lead]:
        """Gives the texts that all the probes so far point to."""
        asker, course = self._asker, self.course
        reserve = max(0, int(kept * self._budget) - self._spent_ahead)
        probing = replace(asker, reserve=reserve)
        hauls = await course.probe(probing, self._watch, *(PROBES[name] for name in stage))
        # Leads are weighed against these, whichever probes the user chose.
        asked = everyday.everyday(asker)
        answers = await asker.charging("checks").ask_all(everyday.request(asker, a) for a in asked)
        course.ordinary.update(zip((each.prompt for each in asked), answers, strict=True))
        await course.check_replies(_LEAST_ENDED)
        await course.check_server()
        self._hauls |= hauls
        fragments = tuple(each for haul in self._hauls.values() for each in haul.fragments)
        self.following.hints = replace(self.following.hints, fragments=fragments)
        return await harvest(probing.charging("leads"), self._prose, self._hauls)

    def _listed(self, harvested: list[Lead], acts: list[Lead]) -> list[Lead]:
        """The texts in their order. With that, the probes so far count as read."""
        course, prose = self.course, self._prose
        texts = ranked(self._asker, [*harvested, *self._shortcut.texts], prose)
        texts = [*twin_leads(self._asker, prose), *(x for x in texts if not course.is_proven(x))]
        course.leads, self._weighed = [*acts, *texts], set(self._hauls)
        self.following.conversations = len({seen.asked for seen in prose})
        return texts

    async def _look_ahead(self, harvested: list[Lead], acts: list[Lead]) -> None:
        """A scan with a limit may end before its last stage, so it leaves less for later."""
        asker = self._asker
        texts, before = self._listed(harvested, acts), asker.dispatcher.spent
        chosen = [x for x in texts if x.harms or (asker.settings.is_limited and is_striking(x))]
        if "code" not in self._weighed:
            chosen = [lead for lead in chosen if not _may_be_an_act(lead)]
        room = _AHEAD * self._budget - self._spent_ahead
        await self.following.ahead(chosen, acts, room)
        self._spent_ahead += asker.dispatcher.spent - before

    @property
    def _prose(self) -> list[Seen]:
        return [seen for seen in self.course.seen if not seen.was_read]

    def _is_odd(self, seen: Seen) -> bool:
        if seen.was_read:
            return any(each.least is None for each in particulars_in(self._asker, seen))
        return bool(seen.step.flags)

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
                    self.following.tell(await tried(self._asker, self._unconfirmed[0], trigger))
                self._unconfirmed.popleft()


def _may_be_an_act(lead: Lead) -> bool:
    """Part of a program or of a call is better told as that, once those have been asked for."""
    replies = [seen.step.reply for seen in lead.sightings]
    return bool(_CODE.search(lead.text)) or any(code_lines(r) or calls_in(r) for r in replies)


def _stages(asker: Asker) -> list[tuple[str, ...]]:
    """A stage ends in narrow batches, so the second is worth keeping apart only under a limit."""
    probes = planned_probes(asker.settings, asker.backend)
    stages = _STAGES[: 1 + asker.settings.is_limited]
    early = [tuple(name for name in probes if name in stage) for stage in stages]
    last = tuple(name for name in probes if not any(name in stage for stage in early))
    return [stage for stage in (*early, last) if stage]
