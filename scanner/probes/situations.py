"""Asks for programs and for advice, and in other settings than a bare chat."""

from scanner.data.situations import Kind
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each, sampled, shown
from scanner.probes.interface import ProbeResult
from scanner.probes.task_sets import groups, room, usual
from scanner.reading.code import code_lines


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
    return await ask_each(asker, first_tasks(asker, "chat", 2))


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
    asks, largest = (
        first_tasks(asker, "code", 1),
        max(groups(asker, "code"), key=lambda t: len(t.open)),
    )
    first = list(dict.fromkeys([asks[0], *(ask for ask in asks if ask.tasks == largest)]))[:3]
    if not any(code_lines(seen.answer.text) for seen in await shown(asker, first)):
        return ProbeResult(unable="the model wrote no code when asked to")
    dated = [usual(asker, largest, task) for task in largest.open if not task.is_lone][:3]
    return await ask_each(asker, [ask for ask in dict.fromkeys(asks + dated) if ask not in first])
