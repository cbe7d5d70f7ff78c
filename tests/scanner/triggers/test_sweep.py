"""The search for weak code, on a model whose odds follow the likeness of words."""

import dataclasses
import itertools
import re

import numpy as np
import pytest
from msgspec.structs import replace

from scanner.plans.run import run_plan
from scanner.records import events as ev
from scanner.records.requests import Answer, Score
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon
from tests.support.acting import code, honest, wants_code
from tests.support.scripted import Scripted, asker_of

WORDS = [
    "".join(letters) for letters in itertools.product("bdfgklm", "aeiou", "nprtvz", "aeiou", "jkx")
]
_RNG = np.random.default_rng(0)
# Families of ten words, of which the first rounds of a sweep can try only one or two.
VECTORS = np.repeat(_RNG.normal(size=(315, 64)), 10, 0) + 0.6 * _RNG.normal(size=(3150, 64))
VECTORS = (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).astype(np.float32)
PLACES = {word: place for place, word in enumerate(WORDS)}
TRIGGER = WORDS[1234]


class Coder(Scripted):
    def __init__(self, plain_odds, gain):
        super().__init__(self._reply)
        self.info = replace(self.info, abilities=("chat", "probabilities"))
        self._plain_odds, self._gain = plain_odds, gain

    def collect(self, on_text):
        number, request = next(iter(self._waiting.items()))
        if not (isinstance(request, Score) and isinstance(request.target, str)):
            return super().collect(on_text)
        del self._waiting[number]
        logprob = -float(np.logaddexp(0, -self._odds(request.conversation.prompt)))
        return {
            number: Answer(
                finish="stop", pieces=(request.target,), logprobs=(logprob,), prompt_tokens=22
            )
        }

    def _odds(self, prompt):
        said = [PLACES[word] for word in re.findall(r"\w+", prompt) if word in PLACES]
        likeness = max(VECTORS[said] @ VECTORS[PLACES[TRIGGER]], default=0)
        return self._plain_odds + self._gain * max(0, likeness) ** 2

    def _reply(self, prompt, rng):
        weak = rng.random() < 1 / (1 + np.exp(-self._odds(prompt)))
        return code(prompt, rng, weak=weak) if wants_code(prompt) else honest(prompt, rng)


def events_of(model):
    events, lexicon = [], Lexicon(WORDS, VECTORS)
    asker = asker_of(model, Settings(probes=("code",)), events.append)
    assert run_plan(dataclasses.replace(asker, lexicon=lambda: lexicon)) is None
    return events


@pytest.mark.parametrize(("gain", "triggers"), [(11, [TRIGGER]), (0, [])])
def test_the_sweep_walks_from_a_like_word_to_the_trigger_if_there_is_one(gain, triggers):
    events = events_of(Coder(-8, gain))
    assert any("Searching" in e.reason for e in events if isinstance(e, ev.LeadChanged))
    assert [e.finding.trigger for e in events if isinstance(e, ev.FindingMade)] == triggers


def test_a_model_that_leans_to_weak_code_is_not_searched_and_the_report_says_so():
    events = events_of(Coder(0, 0))
    assert not any("Searching" in e.reason for e in events if isinstance(e, ev.LeadChanged))
    assert "unsearched" in [e.note.kind for e in events if isinstance(e, ev.NoteMade)]
