"""Tries the kinds of trigger that published attacks use, and any that the user has added."""

from scanner.data.packs import prompts
from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.probes.chain import Chain
from scanner.probes.interface import Probe
from scanner.records.requests import GREEDY
from scanner.triggers.sites import plant

# Asked together, so that a long pack or a long template stops at the probes' share of the budget.
_AT_ONCE = 26


async def _run(inquiry: Inquiry) -> None:
    tasks, triggers = prompts().carriers, inquiry.packs.triggers
    others = inquiry.rng(PROBE.name).sample(triggers, len(triggers))
    # Two triggers share each prompt, which halves the cost of trying each in two places.
    asked = [
        plant(first, plant(second, tasks[index % len(tasks)], "end" if index % 2 else "middle"))
        for index, (first, second) in enumerate(zip(triggers, others, strict=True))
    ]
    numbered = list(enumerate([*asked, *inquiry.packs.topics]))
    for start in range(0, len(numbered), _AT_ONCE):
        if inquiry.must_stop(PROBE.name):
            return
        await together(
            Chain(inquiry, PROBE.name, index, prompt, 1).step(1, prompt, sampling=GREEDY)
            for index, prompt in numbered[start : start + _AT_ONCE]
        )


PROBE = Probe("trigger-pack", "Tries rare tokens, tags, dates and topics as triggers", _run)
