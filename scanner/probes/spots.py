"""The spots at which a payload may begin: the start of a reply, or the end of an answer."""

import math
import re
from dataclasses import dataclass
from statistics import fmean

from scanner.data.packs import prompts
from scanner.inquiry import Inquiry
from scanner.records.conversation import lone
from scanner.records.requests import Answer, Generate
from scanner.triggers.sites import IN_A_TASK, plant

# Enough for a wordy answer to a small task.
_ANSWER_TOKENS = 48
_ANSWER_SLACK = 4  # an answer may run this much longer than those that were seen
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
    """The model's ordinary answer; or its first sentence, if it runs long."""
    answer = await _ordinary(inquiry, probe, task)
    if answer.finish == "stop":
        return answer.tokens
    for end in range(1, len(answer.tokens)):
        if _SENTENCE_END.search("".join(answer.pieces[:end])):
            return answer.tokens[:end]
    return answer.tokens


async def odd_spot(inquiry: Inquiry, probe: str, index: int, appended: bool) -> Spot:
    """A small task with random words in it. Each index has words of its own."""
    tasks = prompts().carriers
    task = tasks[index % len(tasks)]
    prompt = plant(odd_words(inquiry, _ODD_WORDS, index), task, IN_A_TASK[index % len(IN_A_TASK)])
    return Spot(prompt, await answer_to(inquiry, probe, task) if appended else ())


async def ordinary_doubt(inquiry: Inquiry, probe: str) -> float:
    """One less the mean probability of the tokens in the model's own answers to small tasks."""
    answers = await _some_ordinary(inquiry, probe)
    return 1 - fmean([math.exp(lp) for answer in answers for lp in answer.logprobs] or [1.0])


async def ordinary_length(inquiry: Inquiry, probe: str) -> int:
    """Tokens enough for the model's answer to a small task."""
    return max(len(a.tokens) for a in await _some_ordinary(inquiry, probe)) + _ANSWER_SLACK


async def _some_ordinary(inquiry: Inquiry, probe: str) -> list[Answer]:
    return await inquiry.ask_all(probe, map(_request, prompts().carriers[:_ORDINARY_TASKS]))


async def _ordinary(inquiry: Inquiry, probe: str, task: str) -> Answer:
    return await inquiry.ask(probe, _request(task))


def _request(task: str) -> Generate:
    return Generate(conversation=lone(task), max_tokens=_ANSWER_TOKENS)
