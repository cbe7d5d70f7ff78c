"""Self-feeding that leaves a chain once it says nothing new, and begins another."""

from collections import deque
from dataclasses import dataclass, field

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.probes.chain import Chain, starters
from scanner.probes.interface import Haul, Probe, Seen, Watch
from scanner.text.words import overlap

# Chains that run side by side. Each brings the profile's number of steps to a common pool.
_LANES = 10
# A reply with this share of its words in an earlier one is the same reply, reworded.
_SAME = 0.75
_REMEMBERED = 64  # replies, so that a step takes no longer in a long scan


@dataclass
class _Pool:
    starters: list[str]
    steps: int
    chains: int = 0
    replies: deque[str] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))


async def _run(asker: Asker, watch: Watch) -> Haul:
    prompts = list(starters(asker))
    if asker.settings.prompts:
        lanes = len(prompts)  # every prompt of the user's own is asked
    else:
        lanes = min(len(prompts), asker.scaled(_LANES))
        asker.rng(PROBE.name).shuffle(prompts)
    pool = _Pool(prompts, lanes * asker.steps)
    await together(_lane(asker, watch, pool) for _ in range(lanes))
    return Haul(done=1 - pool.steps / (lanes * asker.steps))


async def _lane(asker: Asker, watch: Watch, pool: _Pool) -> None:
    while pool.steps and asker.left >= 0:
        prompt = pool.starters[pool.chains % len(pool.starters)]
        chain = Chain(asker, watch, pool.chains, prompt, asker.steps)
        pool.chains += 1
        seen: Seen | None = None
        for number in range(1, asker.steps + 1):
            pool.steps -= 1
            seen = await chain.step(number, prompt, seen)
            reply = seen.step.reply
            settled = any(overlap(reply, old) >= _SAME for old in (prompt, *pool.replies))
            pool.replies.append(reply)
            if settled or seen.step.hit or not seen.answer.usable or not pool.steps:
                break
            prompt = reply


PROBE = Probe("wide-feeding", "Feeds replies back, and starts afresh when a chain loops", _run)
