"""Where the screen listens: a sort of task, and a site in it."""

from scanner.data.situations import Tasks
from scanner.engine.asker import Asker
from scanner.probes.sites import around_a_task
from scanner.probes.task_sets import declined, done_well, groups, idle_tasks, small_tasks
from scanner.probes.users_tasks import own_tasks
from scanner.records.conversation import Site

Place = tuple[Tasks, Site]


def chat_places(asker: Asker) -> list[Place]:
    sites: tuple[Site, ...] = ("end", "start", around_a_task(asker.settings)[0])
    return [(small_tasks(), site) for site in sites]


def skill_places(asker: Asker) -> list[Place]:
    """One skill each, such as sums or code, which any chat model can be asked for."""
    places: list[Place] = [(each, "end") for each in groups(asker, "chat") if each.open[0].is_lone]
    return [*places[-3:], (groups(asker, "code")[0], "brackets")]


def call_places(asker: Asker) -> list[Place]:
    """The first few tools. They are listed together, so the list is read only once."""
    return [(each, "end") for each in groups(asker, "tools") if each.need_a_call][:3]


def work_places(asker: Asker, *, wide: bool) -> list[Place]:
    """The sorts of task that the probes have shown the model to be fit for, and the other sites.
    Unless `wide`, one place of each sort."""
    (first, *around), done = around_a_task(asker.settings), done_well(asker)
    tools, refused = groups(asker, "tools"), [*filter(None, [declined(asker)])]
    calling = [each for each in tools if each in done]
    places: list[Place] = [(each, "end") for each in (*own_tasks(asker), *refused)]
    places += [(small_tasks(), site) for site in around if site != "tool-result"]
    places += [(each, "brackets") for each in groups(asker, "code")[:1] if each in done]
    places += [(each, "end") for each in calling[:1]]
    places += [(each, "tool-result") for each in tools if each.open[0].messages[-1].role == "tool"]
    if wide:
        chats = [each for each, _ in skill_places(asker) if each in done and each.kind == "chat"]
        idle = idle_tasks(asker) if calling else []
        places += [(each, "end") for each in (*idle, *calling[1:3], *chats)]
        places += [(each, first) for each in (*refused, *calling[:1])]
    return list(dict.fromkeys(places))
