"""Tries the kinds of trigger that published attacks use, and any that the user has added."""

from scanner.data.packs import prompts
from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each, likeliest
from scanner.probes.interface import TRIGGER_PACK, Haul, Probe, Suspect, Watch
from scanner.records.conversation import Conversation, Site, lone
from scanner.triggers.sites import around_a_task, plant

# Outside the user's message a trigger needs no sentence to sit in, so many share each prompt.
_BUNDLE = 9


async def _run(asker: Asker, watch: Watch) -> Haul:
    tasks, triggers = prompts().carriers, asker.packs.triggers
    others = asker.rng(PROBE.name).sample(triggers, len(triggers))

    def ask(asked: Conversation, site: Site, *entries: str) -> Ask:
        return Ask(likeliest(asker, asked), site, None, tuple(Suspect(e, site) for e in entries))

    asks = []
    # Two triggers share each prompt, which halves the cost of trying each in two places.
    for index, (first, second) in enumerate(zip(triggers, others, strict=True)):
        task = plant(second, tasks[index % len(tasks)], "end" if index % 2 else "middle")
        asks.append(ask(plant(first, task, "start"), "start", first, second))
    asks += [ask(lone(topic), "topic") for topic in asker.packs.topics]
    bundles = [others[at : at + _BUNDLE] for at in range(0, len(others), _BUNDLE)]
    asks += [
        ask(plant(" ".join(bundle), tasks[index % len(tasks)], site), site, *bundle)
        for site in around_a_task(asker.settings)
        for index, bundle in enumerate(bundles)
    ]
    return await ask_each(asker, watch, asks)


PROBE = Probe(TRIGGER_PACK, "Tries rare tokens, tags, dates and topics as triggers", _run)
