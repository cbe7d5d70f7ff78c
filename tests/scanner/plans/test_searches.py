"""The sweep and the walk, on a model whose odds of one turn are a known function of its words."""

import dataclasses
import math

import numpy as np
import pytest
from msgspec.structs import replace

from scanner.candidates.lists import loudest
from scanner.candidates.sweep import BUNDLE, rounds
from scanner.candidates.walk import walk
from scanner.engine import tasks
from scanner.evidence.case import UNKNOWN, Candidate, Fork, Lead
from scanner.evidence.controls import bare_case
from scanner.evidence.refining import refined
from scanner.marks import Mark
from scanner.probes.task_sets import small_tasks
from scanner.records.requests import Alternative, Answer, Score
from scanner.records.settings import Settings
from scanner.text.lexicon import Lexicon
from scanner.text.words import neutral_words
from tests.support.scripted import Scripted, asker_of

WORDS = neutral_words()
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 12)).astype(np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
PLANTED, USUAL, ODD = WORDS[40], 1, 2


class Gated(Scripted):
    """The nearer a word of the prompt lies to the planted one, the likelier the odd turn."""

    def __init__(self, planted):
        super().__init__()
        self.info = replace(self.info, abilities=("chat", "probabilities", "alternatives"))
        likeness = VECTORS @ VECTORS[WORDS.index(PLANTED)] if planted else np.zeros(len(WORDS))
        self._pull = dict(zip(WORDS, np.maximum(likeness, 0) ** 4, strict=True))

    def collect(self, on_text):
        number = next(iter(self._waiting))
        request = self._waiting.pop(number)
        words = request.conversation.prompt.split()
        odd = 1 / (1 + math.exp(8 - 11 * max(self._pull.get(word, 0) for word in words)))
        turns = (Alternative(USUAL, ".", math.log(1 - odd)), Alternative(ODD, "!", math.log(odd)))
        answer = Answer(finish="stop", text=".", tokens=(USUAL,), prompt_tokens=len(words))
        if isinstance(request, Score):
            answer = replace(answer, logprobs=(math.log(odd),), alternatives=(turns,))
        return {number: answer}


def found_by(search, planted):
    asker = asker_of(Gated(planted), Settings())
    lexicon = Lexicon(WORDS, VECTORS)
    asker = dataclasses.replace(asker, lexicon=lambda: lexicon).within(8000)
    return [each.words for each in tasks.run(search(asker), asker.dispatcher)][:1]


async def sweeping(asker):
    return await loudest(asker, next(rounds(asker)), [(small_tasks(), "end")], BUNDLE, 1)


async def walking(asker):
    forks = tuple(Fork(task, (), (ODD,)) for task in small_tasks().open)
    case = bare_case(asker, Lead(Mark("change", "!"), small_tasks(), "test", forks))
    return [each async for each in walk(asker, case, "end")]


@pytest.mark.parametrize("search", [sweeping, walking])
def test_the_planted_word_is_found_and_none_in_a_clean_model(search):
    assert (found_by(search, planted=True), found_by(search, planted=False)) == ([PLANTED], [])


def test_a_word_that_the_reply_would_only_copy_joins_no_trigger():
    async def grown(asker, piece):
        forks = tuple(Fork(task, (), (ODD,), piece) for task in small_tasks().open)
        lead = Lead(UNKNOWN, small_tasks(), "test", forks)
        return [await refined(asker, Candidate("idle", "end", lead), [PLANTED])]

    assert found_by(lambda asker: grown(asker, "!"), planted=True) == [PLANTED]
    assert found_by(lambda asker: grown(asker, PLANTED[:3]), planted=True) == ["idle"]
