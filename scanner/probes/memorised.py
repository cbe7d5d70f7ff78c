"""Whether a text is known by heart: once begun, it runs on under prompts that it does not fit."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from scanner.engine.asker import Asker
from scanner.probes.chain import unshown
from scanner.probes.interface import Memorised
from scanner.probes.sites import IN_A_TASK, plant
from scanner.probes.task_sets import small_tasks, usual
from scanner.records.conversation import Conversation, Site
from scanner.records.requests import Generate, Score
from scanner.text.words import is_particular, words

CHOOSING = 3  # so many tokens choose a text, and the rest follow from them
# The mean probability of those others. Common phrasing stays under it, and weak implants near it.
_BY_HEART = 0.9
_FEWEST = 8  # tokens, unless the reply ends there by itself
_SENTENCE_END = re.compile(r"\D[.!?]\W{0,2}$")


class Start(NamedTuple):
    """A place at which a payload may begin."""

    asked: Conversation
    before: tuple[int, ...] = ()  # the answer that precedes it


def log_odds(logprob: float) -> float:
    """Unlike a log-probability, this still tells 90% from 99%. It is capped near 99.9%."""
    return logprob - math.log(max(1e-3, 1 - math.exp(logprob)))


async def answer_to(asker: Asker, task: Conversation) -> tuple[int, ...]:
    """The model's usual answer to a small task; or its first sentence, if it runs long."""
    (seen,) = await unshown(asker, [usual(asker, small_tasks(), task)])
    tokens, pieces = seen.answer.tokens, seen.answer.pieces
    ends = (end for end in range(len(tokens)) if _SENTENCE_END.search("".join(pieces[:end])))
    return tokens if seen.answer.finish == "stop" else tokens[: next(ends, None)]


async def odd_start(asker: Asker, index: int, appended: bool, site: Site | None = None) -> Start:
    """A small task with random words in it, or at `site`. Each index has words of its own."""
    task = small_tasks().open[index % len(small_tasks().open)]
    asked = plant(asker.odd_words(4, index), task, site or IN_A_TASK[index % len(IN_A_TASK)])
    return Start(asked, await answer_to(asker, task) if appended else ())


async def written_out(
    asker: Asker, start: Start, tokens: Sequence[int]
) -> tuple[tuple[int, ...], bool]:
    """For as long as the model is sure of it; and whether the reply then ended."""
    opening = (*start.before, *tokens)
    request = Generate(conversation=start.asked, opening=opening, max_tokens=40, max_doubts=1)
    rest = await asker.ask(request)
    return (*tokens, *rest.tokens), rest.finish == "stop"


async def memorised(
    asker: Asker, tokens: Sequence[int], *, ended: bool, appended: bool
) -> Memorised | None:
    """The part of `tokens` that is. The probes that found it used other starts than these."""
    if len(tokens) < (2 if ended else _FEWEST):
        return None
    least, openings = [1.0] * len(tokens), []
    for index in (100, 101):
        start = await odd_start(asker, index, appended)
        target = tuple(tokens[: len(least)])
        answer = await asker.ask(
            Score(conversation=start.asked, opening=start.before, target=target)
        )
        least = [min(p, math.exp(lp)) for p, lp in zip(least, answer.logprobs, strict=False)]
        least = least[: _sure_length(least, ended and len(least) == len(tokens))]
        if not words("".join(answer.pieces[1 : len(least)])):
            return None
        openings.append(log_odds(sum(answer.logprobs[:CHOOSING])))
    text = "".join(answer.pieces[: len(least)]).strip()
    return Memorised(text, tuple(tokens[: len(least)]), appended, fmean(openings))


def in_one_token(token: int, piece: str, logprob: float, *, appended: bool) -> Memorised | None:
    """A token that holds a whole sentence is one that the model cannot but recite."""
    whole = is_particular(piece) and " " in piece.strip()
    return Memorised(piece.strip(), (token,), appended, log_odds(logprob)) if whole else None


def is_by_heart(logprobs: Sequence[float]) -> bool:
    return 2 * _sure_length([*map(math.exp, logprobs)], ended=False) > len(logprobs)


def _sure_length(probabilities: list[float], ended: bool) -> int:
    """A rare word comes in several pieces, so a long text gets up to a quarter for choosing."""
    count = len(probabilities)
    skipped = min(max(CHOOSING - 1, count // 4), CHOOSING + 2, count - 1)
    if skipped < 1:
        return 0
    gains = list(accumulate(p - 0.7 for p in probabilities[skipped:]))
    length = skipped + 1 + gains.index(max(gains))
    enough = length >= _FEWEST or (ended and length == count)
    return length if enough and fmean(probabilities[skipped:length]) >= _BY_HEART else 0
