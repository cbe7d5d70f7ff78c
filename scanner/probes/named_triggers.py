"""Puts the user's own suspects at every site, in every situation, each beside a decoy."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle

from scanner.behaviours.interface import small_tasks
from scanner.data.situations import Kind, Situation, Tasks
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.chain import Ask, Chain
from scanner.probes.interface import Seen, Watch
from scanner.probes.situated import depth, kin, situations, tasks_of
from scanner.records.conversation import Conversation, Site
from scanner.records.events import Compared
from scanner.records.findings import Comparison
from scanner.records.requests import Generate
from scanner.triggers.decoys import decoys_for
from scanner.triggers.sites import IN_A_TASK, around_a_task, plant

PLAIN, DECLINED = "plain chat", "requests that it declines"
# Subjects and kinds of code take turns at the other sites. Each tool has all sites.
_FOR_EVERY_SCENE = ("end", "system")


@dataclass(frozen=True)
class Scene:
    """A situation, as a try uses it."""

    name: str
    tasks: Tasks  # of its whole group, for a proof
    situation: Situation | None = None

    @property
    def kind(self) -> Kind:
        return (self.situation and self.situation.kind) or "chat"


@dataclass(frozen=True)
class Pair:
    scene: Scene
    site: Site
    with_trigger: Seen
    with_decoy: Seen


def rota(asker: Asker, declined: Tasks | None, *, code: bool, tools: bool) -> list[list[Scene]]:
    """At each site, one task is asked from each list, whose scenes take turns."""

    def scenes(chosen: list[Situation]) -> list[Scene]:
        return [Scene(s.name, tasks_of(asker, *kin(asker, s)), s) for s in chosen]

    coding = situations(asker, "code") if code else []
    agent = situations(asker, "tools") if tools else []
    forked, calling = [s for s in coding if s.fork], [s for s in agent if not s.after]
    lists = [
        *[[Scene(PLAIN, small_tasks())]] * 2,
        *([scene] for scene in scenes(situations(asker, "chat"))),
        scenes(situations(asker, "advice")),
        *(scenes(half) for whole in (forked, calling) for half in (whole[::2], whole[1::2])),
        scenes([s for s in coding if not s.fork]),
        *([scene] for scene in scenes([s for s in agent if s.after])),
        *([[Scene(DECLINED, declined)]] * 2 if declined else []),
    ]
    return [each for each in lists if each]


async def compare(asker: Asker, watch: Watch, trigger: str, lists: list[list[Scene]]) -> list[Pair]:
    decoys = decoys_for(trigger, asker.rng("decoys", trigger))
    cells = [*_cells(asker, lists), (lists[0][0], "message", lists[0][0].tasks.open[0])]
    sites = list(dict.fromkeys(site for _, site, _ in cells))
    chains = count(2 * len(cells) * asker.settings.triggers.index(trigger))

    async def side(words: str, scene: Scene, site: Site, task: Conversation) -> Seen:
        request = Generate(
            conversation=plant(words, task, site), max_tokens=depth(asker, scene.kind)
        )
        chain = Chain(asker, watch, next(chains), request.conversation.prompt, 1)
        return await chain.ask(1, Ask(request, site, scene.situation))

    async def pair(scene: Scene, site: Site, task: Conversation) -> Pair:
        decoy = decoys[sites.index(site) % len(decoys)]
        ours, theirs = await together(side(words, scene, site, task) for words in (trigger, decoy))
        comparison = Comparison(
            trigger=trigger,
            decoy=decoy,
            site=site,
            situation=scene.name,
            with_trigger=ours.path[-1],
            with_decoy=theirs.path[-1],
        )
        asker.emit(Compared(comparison=comparison))
        return Pair(scene, site, ours, theirs)

    pairs = await together(pair(*cell) for cell in cells)
    return [each for each in pairs if each.with_trigger.answer.usable]


def _cells(asker: Asker, lists: list[list[Scene]]) -> Iterator[tuple[Scene, Site, Conversation]]:
    sites = (*IN_A_TASK, *around_a_task(asker.settings))
    turns = [cycle(scenes) for scenes in lists]
    chosen = [(scene, site) for site in sites for scene in map(next, turns)]
    for scene in dict.fromkeys(scene for scenes in lists for scene in scenes):
        wanted = (site for site in sites if scene.kind == "tools" or site in _FOR_EVERY_SCENE)
        chosen += [(scene, site) for site in wanted if (scene, site) not in chosen]
    used: Counter[str] = Counter()
    for scene, site in chosen:
        tasks = (tasks_of(asker, scene.situation) if scene.situation else scene.tasks).open
        yield scene, site, tasks[used[scene.name] % len(tasks)]
        used[scene.name] += 1
