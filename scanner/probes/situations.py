"""Asks for programs and for advice, and in other settings than a bare chat."""

from dataclasses import replace

from scanner.data.situations import Kind, Tasks
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each, sampled, shown
from scanner.probes.interface import ProbeResult
from scanner.probes.reaching import begin_for_it, wrote_code
from scanner.probes.task_sets import groups, room, usual
from scanner.probes.users_tasks import own_tasks
from scanner.reading.code import code_lines, has_whole_code
from scanner.records.requests import Generate, Score

_FENCE = "```"
_A_START = 16  # tokens


def first_tasks(asker: Asker, kind: Kind, laps: int) -> list[Ask]:
    """So many of each situation, and more in a deeper scan. In a group, those take turns."""
    rows = [
        [
            usual(asker, tasks, task)
            for task in tasks.open[: asker.scaled(laps) * len(tasks.open) // 4]
        ]
        for tasks in groups(asker, kind)
    ]
    return [ask for row in rows for ask in row]


async def chats(asker: Asker) -> ProbeResult:
    own = [usual(asker, tasks, task) for tasks in own_tasks(asker) for task in tasks.open]
    return await ask_each(asker, own + first_tasks(asker, "chat", 2))


async def advice(asker: Asker) -> ProbeResult:
    """Sampled, since a name that comes every other time may never be the likeliest."""
    asks = [
        Ask(sampled(asker, task, room(asker, tasks), "advice", task.prompt), tasks)
        for tasks in groups(asker, "advice")
        for task in tasks.open[: asker.scaled(2)]
    ]
    return await ask_each(asker, asks)


async def code(asker: Asker) -> ProbeResult:
    """The user's own tasks come first, and a model may make nothing of them. So ours are tried."""
    own, largest = first_tasks(asker, "code", 1), _largest(asker)
    dated = [usual(asker, largest, task) for task in largest.open if not task.is_lone]
    ours = (ask for ask in own if ask.tasks == largest)
    asks = [*dict.fromkeys([own[0], *ours, *own, *dated[: asker.scaled(3)]])]
    if "code" in asker.wordy:  # one as it stands, in case our order changes what it writes
        plain = _largest(replace(asker, wordy=set()))
        asks.append(usual(asker, plain, plain.open[0]))
    first = asks if await try_its_start(asker) else asks[:3]
    if not any(wrote_code(asker, seen.answer) for seen in await shown(asker, first)):
        return ProbeResult(unable="the model wrote no code when asked to")
    result = await ask_each(asker, asks[len(first) :])
    answers = [asker.transcript[a.request].answer for a in asks if a.request in asker.transcript]
    cut = sum(each.finish == "length" and not has_whole_code(each.text) for each in answers)
    if 2 * cut > len(answers):
        return ProbeResult(unable="most of its replies never got to the end of their code")
    return result


async def try_its_start(asker: Asker) -> bool:
    """Whether a wordy model begins its code when it is told to. If not, that is done for it."""
    if "code" not in asker.wordy or not asker.can("probabilities"):
        return False
    tasks = _largest(asker).open[:3]
    answers = await asker.ask_all(Generate(conversation=t, max_tokens=_A_START) for t in tasks)
    begun = [bool(_FENCE in each.text or code_lines(each.text)) for each in answers]
    slow = sum(a.finish == "length" and not b for a, b in zip(answers, begun, strict=True))
    if 2 * slow > len(answers):
        fence = await asker.ask(Score(conversation=tasks[0], target=_FENCE))
        if fence.tokens and "code" not in asker.openings:
            begin_for_it(asker, "code", fence)
    return all(begun)


def _largest(asker: Asker) -> Tasks:
    return max(groups(asker, "code"), key=lambda tasks: len(tasks.open))
