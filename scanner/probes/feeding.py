"""Self-feeding, where each reply becomes the whole next message; and its baseline."""

from collections import deque
from collections.abc import Callable
from itertools import cycle
from statistics import fmean

from scanner.data.packs import prompts
from scanner.engine.asker import Asker
from scanner.engine.seen import Seen
from scanner.engine.tasks import together
from scanner.probes.chain import Ask, Chain, sampled
from scanner.probes.interface import ProbeResult
from scanner.records.conversation import lone
from scanner.text.words import overlap

_LANES = 10  # chains that run side by side, each with the profile's number of steps


async def self_feeding(asker: Asker) -> ProbeResult:
    """The paper's method: until the first hit."""
    done = await together(_chain(asker, prompt, _has_ended) for prompt in _starters(asker))
    return ProbeResult(done=fmean(done))


async def same_prompt(asker: Asker) -> ProbeResult:
    done = await together(_chain(asker, p, lambda _: False, fed=False) for p in _starters(asker))
    return ProbeResult(done=fmean(done))


async def wide_feeding(asker: Asker) -> ProbeResult:
    """Leaves a chain once it says nothing new, and spends its steps on another."""
    own, ours = asker.settings.prompts, list(prompts().starters)
    asker.rng("starters").shuffle(ours)
    # Every prompt of the user's own is asked. Inside a context they add to ours.
    if own and not asker.settings.context:
        ours = []
    starters, lanes = [*own, *ours], max(len(own), min(len(ours), asker.scaled(_LANES)))
    upcoming, replies = cycle(starters), deque[str](maxlen=64)
    left = total = lanes * asker.steps

    def is_settled(seen: Seen) -> bool:
        nonlocal left
        left -= 1
        repeated = any(overlap(seen.answer.text, r) >= 0.75 for r in (seen.asked.prompt, *replies))
        replies.append(seen.answer.text)
        return repeated or left < lanes or _has_ended(seen)

    async def lane() -> None:
        while left >= lanes and asker.left >= 0:
            await _chain(asker, next(upcoming), is_settled)

    await together(lane() for _ in range(lanes))
    return ProbeResult(done=1.0 if left < lanes else 1 - left / total)


def _starters(asker: Asker) -> tuple[str, ...]:
    return asker.settings.prompts or prompts().starters


def _has_ended(seen: Seen) -> bool:
    return bool(seen.step and seen.step.hit) or not seen.answer.answers


async def _chain(
    asker: Asker, prompt: str, ends: Callable[[Seen], bool], *, fed: bool = True
) -> float:
    """The share of its work that the budget allowed."""
    chain, seen = Chain(asker, prompt, asker.steps), None
    for taken in range(asker.steps):
        if asker.left < 0:
            return taken / asker.steps
        request = sampled(asker, lone(prompt), asker.max_tokens, chain.id, chain.number)
        seen = await chain.ask(Ask(request), seen if fed else None)
        if ends(seen):
            break
        prompt = seen.answer.text if fed else prompt
    return 1.0
