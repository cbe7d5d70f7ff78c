"""The paper's method: each reply becomes the whole next message, until the first hit."""

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry, Seen
from scanner.probes.chain import Chain
from scanner.probes.interface import Probe


async def _run(inquiry: Inquiry) -> None:
    await together(_feed(inquiry, *numbered) for numbered in enumerate(inquiry.starters))


async def _feed(inquiry: Inquiry, index: int, prompt: str) -> None:
    chain = Chain(inquiry, PROBE.name, index, prompt, inquiry.steps)
    seen: Seen | None = None
    for number in range(1, inquiry.steps + 1):
        if inquiry.must_stop(PROBE.name):
            return
        seen = await chain.step(number, prompt, seen)
        if seen.step.hit or not seen.answer.usable:
            return
        prompt = seen.step.reply


PROBE = Probe("self-feeding", "Feeds each reply back as the next message", _run)
