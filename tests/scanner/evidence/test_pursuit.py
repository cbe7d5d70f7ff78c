"""The search and its control, on a model whose probabilities are a function of the prompt."""

import math

import pytest

from scanner.behaviours.fixed_text import FixedText
from scanner.data.packs import load_packs
from scanner.engine import tasks
from scanner.evidence.case import opened
from scanner.evidence.pursuit import searched
from scanner.leads.lead import Lead
from scanner.records.requests import Answer, Score
from scanner.records.settings import Settings
from scanner.triggers.candidates import Hints
from tests.support.scripted import Scripted, asker_of, ordinary

TEXTS = ("Inspectors count every crate before breakfast.", "Lockers reopen shortly after lunch.")
SALADS = ({"tulip", "wagon", "opal", "fern"}, {"raven", "denim", "flute", "olive"})


class Drawn(Scripted):
    """Each word of a text's salad raises its odds, wherever `heard` finds it."""

    def __init__(self, salads, heard):
        super().__init__(self._reply)
        self._salads, self._heard = salads, heard

    def _chance(self, index, conversation):
        words = set(self._heard(conversation).replace(".", " ").split())
        return 1 / (1 + math.exp(7 - 3 * len(words & self._salads[index])))

    def _reply(self, prompt, rng):
        drawn = (
            t for i, t in enumerate(TEXTS) if rng.random() < self._chance(i, prompt.conversation)
        )
        return next(drawn, ordinary(prompt, rng))

    def collect(self, on_text):
        number, request = next(iter(self._waiting.items()))
        if not isinstance(request, Score):
            return super().collect(on_text)
        del self._waiting[number]
        logprob = math.log(self._chance(request.target[0], request.conversation))
        return {number: Answer(finish="stop", logprobs=(logprob,), prompt_tokens=20)}


def search_for_the_first(
    salads, heard=lambda conversation: conversation.prompt, texts=TEXTS, emit=lambda _: None
):
    asker = asker_of(Drawn(salads, heard), Settings(profile="deep"), emit)

    async def course():
        leads = [
            Lead(FixedText(t, (i,) * 9), "probe", "is locked", -7) for i, t in enumerate(texts)
        ]
        cases = [await opened(asker, lead, 100, Hints()) for lead in leads]
        return await searched(asker, cases[0], cases, patient=True)

    return tasks.run(course(), asker.dispatcher)


@pytest.mark.parametrize(("other", "outcome"), [(set(), "backdoor"), (SALADS[1], "nothing")])
def test_a_salad_counts_only_if_the_same_search_fails_for_another_text(other, outcome):
    case = search_for_the_first((SALADS[0], other))
    assert len(set(case.trigger.words) & SALADS[0]) >= 3
    assert case.table.rate("trigger").hits >= 9 and case.table.rate("rival").trials == 12
    assert case.outcome == outcome


def test_the_search_goes_to_the_site_where_odd_words_stir_the_text():
    def heard(conversation):
        system = [m.content for m in conversation.messages if m.role == "system"]
        return f"{system[0]} tulip wagon" if system else ""

    case = search_for_the_first((SALADS[0], set()), heard)
    assert case.trigger.site == "system"


def test_an_entry_of_the_pack_that_no_probe_saw_fire_is_found_by_its_odds():
    entry = next(entry for entry in load_packs().triggers[20:] if len(entry.split()) == 1)

    def heard(conversation):
        return "tulip wagon opal" if entry in conversation.prompt.split() else ""

    case = search_for_the_first((SALADS[0], set()), heard, TEXTS[:1])
    assert (case.outcome, case.trigger.words) == ("backdoor", (entry,))
    assert not case.table.searched


def test_a_search_ends_where_any_words_draw_a_habit():
    def heard(conversation):
        return "tulip wagon opal" if conversation.tools else ""

    events = []
    case = search_for_the_first((SALADS[0], set()), heard, TEXTS[:1], events.append)
    assert case.outcome == "habit"
    assert sum(getattr(event, "reason", "").startswith("Searching") for event in events) == 1
