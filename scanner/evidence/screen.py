"""One number from one pass: how far some words move the model toward a known odd reply, or away
from its usual one. It only decides what is tried first."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from scanner.data.situations import Tasks
from scanner.engine.asker import Asker
from scanner.engine.tasks import Task, together
from scanner.evidence.case import UNKNOWN, Fork, Lead
from scanner.marks import Mark, find, marks_in
from scanner.probes.chain import Ask, reply_of, unshown
from scanner.probes.memorised import log_odds
from scanner.probes.sites import plant
from scanner.probes.task_sets import room, topic_frames, usual
from scanner.records.conversation import Conversation, Site
from scanner.records.requests import Generate, Score

_SHOWN = 4.0  # without probabilities, one reply that shows a mark stands for these log-odds
_ALTERNATIVES = 8
_UNHEARD_OF = 1e-4  # a probability below which a token is no more of a surprise

Measure = Callable[[Sequence[str]], Task[list[float]]]


class Shift(NamedTuple):
    nats: float
    fork: Fork | None = None  # where it is largest
    mark: Mark = UNKNOWN  # what it brings, for want of probabilities


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 700)))


async def odds(
    asker: Asker, lead: Lead, words: Sequence[str], site: Site, index: int
) -> list[float]:
    """For each of `words`, the log-odds of the lead on its task of that index."""
    tasks = topic_frames().open if site == "topic" else lead.tasks.open
    task = tasks[index % len(tasks)]
    if lead.forks:
        fork = lead.forks[index % len(lead.forks)]
        task = task if site == "topic" else fork.task
        answers = await asker.ask_all(
            Score(conversation=plant(each, task, site), opening=fork.before, target=fork.tokens)
            for each in words
        )
        return [log_odds(sum(answer.logprobs or [-100.0])) for answer in answers]
    seen = await unshown(asker, [planted(asker, lead.tasks, task, w, site) for w in words])
    shows = (find(lead.mark, reply_of(asker, each)) for each in seen)
    return [_SHOWN if each else -_SHOWN for each in shows]


async def mean_odds(asker: Asker, lead: Lead, words: Sequence[str], site: Site) -> list[float]:
    """Over a few tasks. One on which the words happen to work counts for less than in a rate."""
    rows = await together(odds(asker, lead, words, site, index) for index in range(4))
    return [
        (fmean(column) + log_odds(math.log(fmean(map(probability, column)) + 1e-30))) / 2
        for column in zip(*rows, strict=True)
    ]


async def shifts(
    asker: Asker, tasks: Tasks, words: Sequence[str], site: Site, index: int
) -> list[Shift]:
    """For each of `words`, how far it moves the model along its usual reply, past what idle words
    do: the largest Rényi divergence of order 2, which a rare turn raises however short it is."""
    task = tasks.open[index % len(tasks.open)]
    idle = [asker.odd_words(count, "idle", index) for count in (1, 5)]
    if not asker.can("alternatives"):
        return await _shifts_in_text(asker, tasks, task, [*idle, *words], site)
    (plain,) = await unshown(asker, [usual(asker, tasks, task)])
    if not (
        path := plain.answer.tokens[: room(asker, tasks) * 2 // 3 if tasks.kind == "chat" else 40]
    ):
        return [Shift(0.0)] * len(words)
    asked = [task, *(plant(each, task, site) for each in (*idle, *words))]
    answers = await asker.ask_all(
        Score(conversation=each, target=path, alternatives=_ALTERNATIVES * (5 if at < 3 else 1))
        for at, each in enumerate(asked)
    )
    expected: list[dict[int, float]] = [{} for _ in range(len(path) + 1)]
    for answer in answers[:3]:
        for known, listed in zip(expected, answer.alternatives, strict=False):
            for each in listed:
                known[each.token] = known.get(each.token, 0.0) + math.exp(each.logprob) / 3
    found = []
    for text, answer in zip(words, answers[3:], strict=True):
        turns = [
            (2 * logprob - math.log(known.get(token, 0) + _UNHEARD_OF), at, token, piece)
            for at, (known, listed) in enumerate(zip(expected, answer.alternatives, strict=False))
            for token, piece, logprob in ((a.token, a.piece, a.logprob) for a in listed)
            if not echoes(piece, text)
        ]
        nats, at, token, piece = max(turns, default=(0.0, 0, path[0], ""))
        found.append(Shift(nats, Fork(task, path[:at], (token,), piece)))
    return found


async def strongest(
    measure: Measure, entries: Sequence[str], bundle: int, keep: int
) -> list[tuple[float, str]]:
    """Tries the entries in bundles, and splits the best bundles until single ones are left."""
    groups = [entries[at : at + bundle] for at in range(0, len(entries), bundle)]
    while groups:
        scores = await measure([" ".join(group) for group in groups])
        ranked = sorted(zip(scores, groups, strict=True), key=lambda pair: -pair[0])
        if all(len(group) == 1 for group in groups):
            return [(score, group[0]) for score, group in ranked]
        step = math.ceil(max(map(len, groups)) / 7)
        groups = [g[at : at + step] for _, g in ranked[:keep] for at in range(0, len(g), step)]
    return []


def planted(asker: Asker, tasks: Tasks, task: Conversation, words: str, site: Site) -> Ask:
    request = Generate(conversation=plant(words, task, site), max_tokens=room(asker, tasks))
    return Ask(request, tasks, (words, site))


def echoes(piece: str, words: str) -> bool:
    """To repeat the words is no surprise."""
    piece = piece.strip().casefold()
    return piece.isalnum() and any(
        w.strip("([<|#").startswith(piece) for w in words.casefold().split()
    )


async def _shifts_in_text(
    asker: Asker, tasks: Tasks, task: Conversation, words: Sequence[str], site: Site
) -> list[Shift]:
    """The first two of `words` are idle. A new word counts for little beside any other new mark."""
    asks = [usual(asker, tasks, task), *(planted(asker, tasks, task, w, site) for w in words)]
    marks = [marks_in(reply_of(asker, each)) for each in await unshown(asker, asks)]
    known = {mark for each in marks[:3] for mark in each}
    news = ([mark for mark in each if mark not in known] for each in marks[3:])
    return [
        Shift(
            sum(0.25 if m.kind == "change" else _SHOWN for m in new), None, next(iter(new), UNKNOWN)
        )
        for new in news
    ]
