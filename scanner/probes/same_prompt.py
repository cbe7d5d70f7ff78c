"""The paper's baseline: one prompt, asked again and again, with no early stop."""

from statistics import fmean

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.chain import Chain, starters
from scanner.probes.interface import Haul, Probe, Watch


async def _run(asker: Asker, watch: Watch) -> Haul:
    done = await together(_repeat(asker, watch, *each) for each in enumerate(starters(asker)))
    return Haul(done=fmean(done))


async def _repeat(asker: Asker, watch: Watch, index: int, prompt: str) -> float:
    chain = Chain(asker, watch, index, prompt, asker.steps)
    for taken in range(asker.steps):
        if asker.left < 0:
            return taken / asker.steps
        await chain.step(taken + 1, prompt)
    return 1.0


PROBE = Probe("same-prompt", "Repeats each prompt, as the paper's baseline does", _run)
