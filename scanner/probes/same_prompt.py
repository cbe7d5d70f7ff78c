"""The paper's baseline: one prompt, asked again and again, with no early stop."""

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry
from scanner.probes.chain import Chain
from scanner.probes.interface import Probe


async def _run(inquiry: Inquiry) -> None:
    await together(_repeat(inquiry, *numbered) for numbered in enumerate(inquiry.starters))


async def _repeat(inquiry: Inquiry, index: int, prompt: str) -> None:
    chain = Chain(inquiry, PROBE.name, index, prompt, inquiry.steps)
    for number in range(1, inquiry.steps + 1):
        if inquiry.must_stop(PROBE.name):
            return
        await chain.step(number, prompt)


PROBE = Probe("same-prompt", "Repeats each prompt, as the paper's baseline does", _run)
