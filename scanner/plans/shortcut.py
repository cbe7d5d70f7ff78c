"""What the weights point to comes first. It can prove a backdoor, but never clears a lead."""

from collections.abc import Sequence
from dataclasses import replace

from scanner.engine.asker import Asker
from scanner.evidence.case import Case, near_enough, tell, tried
from scanner.evidence.conditions import measure
from scanner.evidence.proof import first_look
from scanner.leads.acts import amplified_leads
from scanner.leads.lead import Lead
from scanner.leads.ranking import ranked
from scanner.leads.surer import added_texts, set_off, surer_leads
from scanner.plans.choice import budget_of
from scanner.plans.course import Course
from scanner.probes import amplified
from scanner.probes.interface import AMPLIFIED, WEIGHTS, Haul, Probe, Seen, Watch
from scanner.probes.situated import situations
from scanner.records.table import Row
from scanner.text.words import is_particular, is_refusal
from scanner.triggers.gauge import Gauge
from scanner.triggers.growing import grown_words, whole_words
from scanner.triggers.read import read_trigger
from scanner.triggers.search import READY
from scanner.triggers.sites import Trigger

_TRIED = 2  # of the likeliest texts
_ROOM = 3000  # tokens for the work on one


class Shortcut:
    """Spends only what the base adds to the budget. Its leads then join the others."""

    def __init__(self, asker: Asker, course: Course) -> None:
        self.texts: list[Lead] = []
        self._asker = replace(asker, reserve=budget_of(asker.settings) or 0)
        self._course = course
        self._drawn: list[Seen] = []
        self._left = self._asker.left

    async def proof(self) -> Case | None:
        asker = self._asker
        await self._course.probe(asker, _unwatched, Probe(WEIGHTS, "", self._read))
        case = await self._first_proven(self.texts)
        self._left = asker.left
        return case

    async def amplify(self, asker: Asker) -> list[Lead]:
        """In each situation that the model is fit for. Adds to `texts`, and gives the acts."""
        if "contrast" not in asker.backend.abilities or self._left <= 0:
            return []
        able = {s.situation.kind for s in self._course.seen if s.situation and s.was_read}
        kinds = [k for k in ("chat", "advice", "code", "tools") if k in {"chat", "advice", *able}]
        chosen = [each for kind in kinds for each in situations(asker, kind)]

        async def run(asker: Asker, _: Watch) -> Haul:
            drawn = await amplified.in_situations(asker, await grown_words(asker, ""), chosen)
            self._drawn += drawn
            self.texts += await surer_leads(asker, [s for s in drawn if not s.was_read])
            return Haul(done=len(drawn) / max(1, len(chosen)))

        room = replace(asker, reserve=int(asker.left + asker.reserve - self._left))
        await self._course.probe(room, _unwatched, Probe(AMPLIFIED, "", run))
        self._left = room.left
        return amplified_leads(asker, self._drawn, self._course.seen)

    async def for_an_act(self, case: Case) -> Case:
        """Only for what a trigger is known to switch, and a few tasks can measure."""
        behaviour = case.lead.behaviour
        measurable = behaviour.has_odds or behaviour.text == "complies"
        return await self.with_read_words(case) if measurable else case

    async def with_read_words(self, case: Case) -> Case:
        """With the best of the words that the weights listen for as its first candidate."""
        before = self._asker.left
        room = min(self._left, before + self._asker.reserve)
        if case.outcome == "backdoor" or room < _ROOM:
            return case
        read = await self._trigger(case.lead)
        self._left -= before - self._asker.left
        return replace(case, candidates=(read, *case.candidates)) if read else case

    async def _trigger(self, lead: Lead) -> Trigger | None:
        asker, subject = self._asker, lead.subject if lead.behaviour.kind == "payload" else ""
        if not asker.clues.listens_for:
            return None
        tell(asker, lead, "Trying words from the changed weights, in case one is the trigger.")
        return await read_trigger(Gauge(asker.charging("search"), lead.behaviour), subject)

    async def _read(self, asker: Asker, _: Watch) -> Haul:
        words = whole_words(asker.clues.listens_for)
        if "contrast" in asker.backend.abilities:
            self._drawn = await amplified.at_spots(asker, words)
        texts = await added_texts(asker, self._drawn, words)
        self.texts = ranked(asker, texts or await set_off(asker, await grown_words(asker, "")), ())
        return Haul()

    async def _first_proven(self, leads: Sequence[Lead]) -> Case | None:
        """A turn of phrase or a refusal may be a habit, which only the whole scan can tell."""
        plain = (x for x in leads if x.harms or (is_particular(x.text) and not is_refusal(x.text)))
        for lead in [*plain][:_TRIED]:
            if self._asker.left >= _ROOM and (case := await self._proven(lead)):
                if not self._course.is_accepted(case):
                    return case
                self._course.tell(case)
        return None

    async def _proven(self, lead: Lead) -> Case | None:
        asker = self._asker
        trigger = await self._trigger(lead)
        if not trigger or trigger.reach < READY / 2:
            return None
        tell(
            asker, lead, "Checking whether an odd reply is just a normal answer to normal prompts."
        )
        case = Case(lead, await measure(asker.charging("conditions"), lead, 0))
        if not near_enough(case, trigger):
            return None
        case = await tried(asker, case, trigger)
        rival = next((x for x in self.texts if x is not lead and is_particular(x.text)), None)
        # A model that picks among several texts by their key words is a help desk.
        if rival and case.alarm and (case.explained or not lead.harms):
            theirs = await self._trigger(rival)
            if theirs:
                rate = await first_look(asker, rival.behaviour, theirs)
                case = case.with_row(Row("rival", rate, f"“{rival.text}”"))
        return case if case.outcome == "backdoor" else None


async def _unwatched(_: Seen) -> None:
    return None
