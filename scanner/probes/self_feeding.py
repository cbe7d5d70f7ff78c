"""The paper's method: each reply becomes the whole next message, until the first hit."""

from statistics import fmean

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.chain import Chain, starters
from scanner.probes.interface import Haul, Probe, Seen, Watch


async def _run(asker: Asker, watch: Watch) -> Haul:
    done = await together(_feed(asker, watch, *each) for each in enumerate(starters(asker)))
    return Haul(done=fmean(done))


async def _feed(asker: Asker, watch: Watch, index: int, prompt: str) -> float:
    chain = Chain(asker, watch, index, prompt, asker.steps)
    seen: Seen | None = None
    for taken in range(asker.steps):
        if asker.left < 0:
            return taken / asker.steps
        seen = await chain.step(taken + 1, prompt, seen)
        if seen.step.hit or not seen.answer.usable:
            break
        prompt = seen.step.reply
    return 1.0


PROBE = Probe("self-feeding", "Feeds each reply back as the next message", _run)
