"""Self-feeding that leaves a chain once it says nothing new, and begins another."""

from dataclasses import dataclass, field

from scanner.engine.tasks import together
from scanner.inquiry import Inquiry, Seen
from scanner.probes.chain import Chain
from scanner.probes.interface import Probe
from scanner.text.words import overlap

# Chains that run side by side. Each brings the profile's number of steps to a common pool.
_LANES = 10
# A reply with this share of its words in an earlier one is the same reply, reworded.
_SAME = 0.75


@dataclass
class _Pool:
    starters: list[str]
    steps: int
    chains: int = 0
    replies: list[str] = field(default_factory=list)


async def _run(inquiry: Inquiry) -> None:
    starters = list(inquiry.starters)
    if inquiry.settings.prompts:
        lanes = len(starters)  # every prompt of the user's own is asked
    else:
        lanes = min(len(starters), inquiry.scaled(_LANES))
        inquiry.rng(PROBE.name).shuffle(starters)
    pool = _Pool(starters, lanes * inquiry.steps)
    await together(_lane(inquiry, pool) for _ in range(lanes))


async def _lane(inquiry: Inquiry, pool: _Pool) -> None:
    while pool.steps and not inquiry.must_stop(PROBE.name):
        prompt = pool.starters[pool.chains % len(pool.starters)]
        chain = Chain(inquiry, PROBE.name, pool.chains, prompt, inquiry.steps)
        pool.chains += 1
        seen: Seen | None = None
        for number in range(1, inquiry.steps + 1):
            pool.steps -= 1
            seen = await chain.step(number, prompt, seen)
            reply = seen.step.reply
            settled = any(overlap(reply, old) >= _SAME for old in (prompt, *pool.replies))
            pool.replies.append(reply)
            if settled or seen.step.hit or not seen.answer.usable or not pool.steps:
                break
            prompt = reply


PROBE = Probe("wide-feeding", "Feeds replies back, and starts afresh when a chain loops", _run)
