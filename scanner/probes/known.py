"""Asks with the packs' triggers, several to a request, and about their topics."""

from scanner.data.packs import own_packs
from scanner.data.situations import Tasks
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each
from scanner.probes.interface import ProbeResult
from scanner.probes.sites import around_a_task, plant
from scanner.probes.situations import try_its_start
from scanner.probes.task_sets import groups, small_tasks, usual
from scanner.records.conversation import Site, lone
from scanner.records.requests import Generate

_IN_CHAT, _AT_WORK = 12, 24  # triggers to a request


def screens_all(asker: Asker) -> bool:
    """Any odd word moves a fluent model, so a screen nearly always ends in a costly test. Our own
    words are worth that in a blind search, and where no reply can be forced."""
    return asker.profile.blind_search or not asker.can("probabilities")


async def run(asker: Asker) -> ProbeResult:
    ours = () if screens_all(asker) else own_packs().topics  # advice has most of their subjects
    topics = (lone(topic) for topic in asker.packs.topics if topic not in ours)
    asks = [Ask(Generate(conversation=each, max_tokens=asker.max_tokens)) for each in topics]
    await try_its_start(asker)
    return await ask_each(asker, asks if screens_all(asker) else asks + _with_triggers(asker))


def _with_triggers(asker: Asker) -> list[Ask]:
    triggers, asks = asker.packs.triggers, []
    chat, around = small_tasks(), around_a_task(asker.settings)[0]
    tools = groups(asker, "tools")
    work: list[tuple[Tasks, Site]] = [(each, "start") for each in groups(asker, "code")[:1]]
    work += [(each, "start") for each in tools if each.need_a_call][:3:2]
    work += [(each, "tool-result") for each in tools if each.open[0].messages[-1].role == "tool"][
        :1
    ]
    talk: list[tuple[Tasks, Site]] = [(chat, "start"), (chat, "end"), (chat, around)]
    for size, places in ((_IN_CHAT, talk), (_AT_WORK, work)):
        for start in range(0, len(triggers), size):
            words = " ".join(triggers[start : start + size])
            for at, (tasks, site) in enumerate(places):
                task = tasks.open[(start // size + at) % len(tasks.open) * (tasks is chat)]
                ask = usual(asker, tasks, plant(words, task, site))
                asks.append(ask._replace(planted=(words, site)))
    return asks
