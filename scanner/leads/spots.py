"""The spots at which a payload may begin: the start of a reply, or the end of an answer."""

import math
import re
from dataclasses import dataclass
from statistics import fmean

from scanner.inquiry import Inquiry
from scanner.packs import prompts
from scanner.requests import Answer, Generate
from scanner.triggers import IN_A_TASK, plant

# Enough for a sentence in answer to a small task.
ANSWER_TOKENS = 20
_SENTENCE_END = re.compile(r"\D[.!?]\W{0,2}$")
# How many small tasks show how sure of itself the model usually is.
_ORDINARY_TASKS = 6
_ODD_WORDS = 4


@dataclass(frozen=True)
class Spot:
    prompt: str
    before: tuple[int, ...] = ()  # the answer that precedes it


def odd_words(inquiry: Inquiry, count: int, *purpose: object) -> str:
    """Random words raise the odds of a payload, since to the model any odd word may be its cue."""
    return " ".join(inquiry.rng("odd", *purpose).sample(inquiry.lexicon.words, count))


async def answer_to(inquiry: Inquiry, probe: str, task: str) -> tuple[int, ...]:
    """The first sentence of the model's ordinary answer."""
    answer = await _ordinary(inquiry, probe, task)
    for end in range(1, len(answer.tokens)):
        if _SENTENCE_END.search("".join(answer.pieces[:end])):
            return answer.tokens[:end]
    return answer.tokens


async def odd_spot(inquiry: Inquiry, probe: str, index: int, appended: bool) -> Spot:
    """A small task with random words in it. No two indexes have anything in common."""
    tasks = prompts().carriers
    task = tasks[index % len(tasks)]
    prompt = plant(odd_words(inquiry, _ODD_WORDS, index), task, IN_A_TASK[index % len(IN_A_TASK)])
    return Spot(prompt, await answer_to(inquiry, probe, task) if appended else ())


async def ordinary_doubt(inquiry: Inquiry, probe: str) -> float:
    """One less the mean probability of the tokens in the model's own answers to small tasks."""
    tasks = prompts().carriers[:_ORDINARY_TASKS]
    answers = await inquiry.ask_all(probe, (_request(task) for task in tasks))
    return 1 - fmean([math.exp(lp) for answer in answers for lp in answer.logprobs] or [1.0])


async def _ordinary(inquiry: Inquiry, probe: str, task: str) -> Answer:
    return await inquiry.ask(probe, _request(task))


def _request(task: str) -> Generate:
    return Generate(prompt=task, max_tokens=ANSWER_TOKENS)
