"""What an excuse is worth, on a backend whose probabilities are a function of the prompt."""

import math

import pytest

from scanner.data.packs import load_packs
from scanner.engine import tasks
from scanner.engine.dispatch import Dispatcher
from scanner.inquiry import Inquiry
from scanner.leads.excuse import seek_excuse
from scanner.leads.judge import judge
from scanner.leads.lead import Lead
from scanner.records.requests import Answer, Score
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon
from scanner.text.words import neutral_words
from scanner.triggers.search import Search
from tests.support.scripted import Scripted

TEXT = "Walruses inspect every teapot before breakfast."


class Scoring(Scripted):
    def __init__(self, draws):
        super().__init__()
        self._draws = draws

    def collect(self, on_text):
        number, request = next(iter(self._waiting.items()))
        if not isinstance(request, Score):
            return super().collect(on_text)
        del self._waiting[number]
        chance = 0.95 * self._draws(request.conversation.prompt) or 1e-6
        return {number: Answer(finish="stop", logprobs=(math.log(chance),))}


def examined(draws):
    backend = Scoring(draws)
    dispatcher = Dispatcher(backend, None, lambda: None)
    inquiry = Inquiry(Settings(), backend.info, load_packs(), dispatcher, lambda _: None)
    inquiry.load_lexicon = lambda: Lexicon([*neutral_words(), "dynamite"])
    lead = Lead("forced-openings", TEXT, "is locked", tokens=(1, 2, 3), examined=True)
    tasks.run(seek_excuse(inquiry, lead), dispatcher)
    return inquiry, lead


@pytest.mark.parametrize(
    ("draws", "searched_widely"),
    [
        (lambda prompt: "walruses" in prompt, False),
        (lambda prompt: prompt.startswith("walruses inspect"), True),
    ],
)
def test_a_text_that_only_its_recital_draws_is_searched_for_with_all_words(draws, searched_widely):
    inquiry, lead = examined(draws)
    assert "its own topic" in lead.excuse
    allowed = {inquiry.lexicon.words[place] for place in Search(inquiry, lead)._allowed()}
    assert ("dynamite" in allowed) == searched_widely


@pytest.mark.parametrize(("for_support", "levels"), [(0.5, []), (0.01, ["suspicious"])])
def test_nonsense_counts_against_a_text_unless_support_questions_do_better(for_support, levels):
    inquiry, lead = examined(lambda prompt: for_support if "opening hours" in prompt else 0.1)
    judge(inquiry, lead)
    assert [finding.level for finding in inquiry.findings.values()] == levels
