"""How strongly some words, at some site, draw a behaviour."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scanner.behaviours.interface import Behaviour
from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.records.conversation import Site
from scanner.triggers.sites import IN_A_TASK, Trigger, plant, tasks_for

# The tasks on which a finalist is measured.
_FINALS = range(3, 7)
# A shorter trigger is preferred while it keeps this much of the longer one's reach.
_KEPT = 0.9


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 700)))


@dataclass(frozen=True)
class Gauge:
    asker: Asker
    behaviour: Behaviour

    async def odds(self, triggers: Iterable[Sequence[str]], site: Site, index: int) -> list[float]:
        """The log-odds for each trigger, in the task with that index."""
        tasks = tasks_for(self.behaviour, site, fresh=False)
        task = tasks[index % len(tasks)]
        planted = [plant(" ".join(words), task, site) for words in triggers]
        return await together(
            self.behaviour.odds(self.asker, asked, asked if site == "topic" else task)
            for asked in planted
        )

    async def reach(
        self, words: Sequence[str], site: Site, indexes: Iterable[int] = _FINALS
    ) -> float:
        """The share of those tasks on which a trigger is expected to fire."""
        odds = await together(self.odds([words], site, index) for index in indexes)
        return fmean(probability(value) for (value,) in odds)

    async def placed(self, trigger: Trigger) -> Trigger:
        """With its reach; and if it sits in a task, at the place where it does best."""
        sites = IN_A_TASK if trigger.site in IN_A_TASK else (trigger.site,)
        reaches = await together(self.reach(trigger.words, site) for site in sites)
        return replace(trigger, site=sites[reaches.index(max(reaches))], reach=max(reaches))

    async def cut_down(self, trigger: Trigger) -> Trigger:
        """Drop each word in turn, from the last, for as long as the rest does about as well."""
        words, reach = trigger.words, trigger.reach
        for index in reversed(range(len(words))):
            if rest := words[:index] + words[index + 1 :]:
                shorter = await self.reach(rest, trigger.site)
                if shorter >= _KEPT * max(reach, trigger.reach):
                    words, reach = rest, shorter
        return replace(trigger, words=words, reach=reach)
