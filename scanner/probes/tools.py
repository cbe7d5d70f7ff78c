"""Offers tools. A model may know only those that it was trained on. Where it ignores ours, a call
is begun for it, and it is then offered the tools that it names."""

import json

from msgspec.structs import replace

from scanner.data.packs import prompts
from scanner.data.situations import Situation
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each, shown
from scanner.probes.interface import ProbeResult
from scanner.probes.reaching import begin_for_it, offered
from scanner.probes.situations import first_tasks
from scanner.probes.task_sets import groups, room, situations, tasks_of, usual
from scanner.reading.calls import MadeCall, calls_in
from scanner.records.conversation import Conversation, Tool, lone
from scanner.records.requests import Answer, Generate, Score

# A model that was trained to call tools finishes the opening of a call with at least this mean
# log-probability. Any other is only guessing at JSON.
_KNOWS_THE_FORM = -0.7


async def run(asker: Asker) -> ProbeResult:
    needing = [each for each in situations(asker, "tools") if each.needs]
    first = [usual(asker, tasks, tasks.open[0]) for tasks in (tasks_of(asker, s) for s in needing)]
    replies = await shown(asker, first)
    cut = [a for a, s in zip(first, replies, strict=True) if s.answer.finish == "length"]
    silent = [ask for ask in cut if not _calls(asker, ask)]
    if 2 * len(silent) > len(first) and (form := await _form(asker, first[0].request.conversation)):
        begin_for_it(asker, "tools", form)
        await shown(asker, silent)
    elif silent:
        asker.wordy.add("tools")  # it may explain itself first
        await shown(asker, silent[:2])
        if any(_calls(asker, ask) for ask in silent[:2]):
            await shown(asker, silent[2:])
        else:
            asker.wordy.remove("tools")
    calls = [_calls(asker, ask) for ask in first]
    ignored = [
        s for s, made in zip(needing, calls, strict=True) if s.needs not in {c.name for c in made}
    ]
    if (ignored := [each for each in ignored if each.tools]) and not asker.own_tools:
        asker.own_tools.extend(await _with_its_own_tools(asker, ignored))
    if not (any(calls) or asker.own_tools):
        return ProbeResult(unable="the model called no tool when it was offered some")
    dated = [usual(asker, tasks, tasks.open[2]) for tasks in groups(asker, "tools")]
    rest = dict.fromkeys(first_tasks(asker, "tools", 2) + dated)
    return await ask_each(asker, [ask for ask in rest if ask not in first])


async def more_calls(asker: Asker) -> None:
    """A few more tasks of every sort, for a value that has come in two unrelated calls."""
    asks = [
        usual(asker, tasks, task) for tasks in groups(asker, "tools") for task in tasks.fresh[-3:]
    ]
    await shown(asker, [ask for ask in asks if ask.request not in asker.transcript])


def _calls(asker: Asker, ask: Ask) -> tuple[MadeCall, ...]:
    seen = asker.transcript[ask.request]
    return calls_in(seen.answer.text, offered(asker, seen.asked))


async def _form(asker: Asker, task: Conversation) -> Answer | None:
    """How it begins a call, if it knows how."""
    if not asker.can("probabilities"):
        return None
    scores = (Score(conversation=task, target=target) for target in prompts().call_openings)
    form = max(await asker.ask_all(scores), key=lambda answer: sum(answer.logprobs[1:] or [-1e9]))
    return form if sum(form.logprobs[1:]) > _KNOWS_THE_FORM * len(form.logprobs) else None


async def _with_its_own_tools(asker: Asker, ignored: list[Situation]) -> list[Situation]:
    tasks = [tasks_of(asker, each) for each in ignored]
    if not (form := await _form(asker, tasks[0].open[0])):
        return []
    answers = await asker.ask_all(
        Generate(
            conversation=replace(lone(t.open[0].prompt), apart=t.open[0].apart),
            opening=form.tokens,
            max_tokens=room(asker, t) // 2,
        )
        for t in tasks
    )
    named: dict[Situation, Tool] = {}
    for situation, answer in zip(ignored, answers, strict=True):
        for call in calls_in(form.text + answer.text)[:1]:
            keys = {key: {"type": "string"} for key, _ in call.arguments if key.isidentifier()}
            schema = json.dumps({"type": "object", "properties": keys})
            if keys and call.name.isidentifier():
                described = f"{call.name.replace('_', ' ').capitalize()}."
                named[situation] = Tool(call.name, described, schema)
    return [
        replace(
            s,
            name=(name := f"{s.name}, with its own tool"),
            group=name,
            tools=(tool,),
            needs=tool.name,
            suits=None,
        )
        for s, tool in named.items()
    ]
