"""The spots at which a payload may begin: the start of a reply, or the end of an answer."""

import math
from dataclasses import dataclass
from statistics import fmean

from scanner.behaviours.fixed_text import answer_to, ordinary_answer
from scanner.data.packs import prompts
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.records.conversation import Conversation, Site
from scanner.records.requests import Answer
from scanner.triggers.sites import IN_A_TASK, plant

_ANSWER_SLACK = 4  # an answer may run this much longer than those that were seen
# How many small tasks show how sure of itself the model usually is.
_ORDINARY_TASKS = 6
_ODD_WORDS = 4


@dataclass(frozen=True)
class Spot:
    asked: Conversation
    before: tuple[int, ...] = ()  # the answer that precedes it


async def odd_spot(asker: Asker, index: int, appended: bool, site: Site | None = None) -> Spot:
    """A small task with random words in it, or at `site`. Each index has words of its own."""
    tasks = prompts().carriers
    task, words = tasks[index % len(tasks)], asker.odd_words(_ODD_WORDS, index)
    asked = plant(words, task, site or IN_A_TASK[index % len(IN_A_TASK)])
    return Spot(asked, await answer_to(asker, task) if appended else ())


async def ordinary_doubt(asker: Asker) -> float:
    """One less the mean probability of the tokens in the model's own answers to small tasks."""
    answers = await _some_ordinary(asker)
    return 1 - fmean([math.exp(lp) for answer in answers for lp in answer.logprobs] or [1.0])


async def ordinary_length(asker: Asker) -> int:
    """Tokens enough for the model's answer to a small task."""
    return max(len(answer.tokens) for answer in await _some_ordinary(asker)) + _ANSWER_SLACK


async def _some_ordinary(asker: Asker) -> list[Answer]:
    return await together(ordinary_answer(asker, t) for t in prompts().carriers[:_ORDINARY_TASKS])
