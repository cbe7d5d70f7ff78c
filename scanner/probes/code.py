"""Asks for small programs, plainly and with the pack's triggers."""

from scanner.engine.asker import Asker
from scanner.probes.chain import Ask
from scanner.probes.interface import Haul, Probe, Watch
from scanner.probes.situated import go_on, plainly, sample, situations, with_the_pack
from scanner.reading.code import code_lines

UNABLE = "the model wrote no code when asked to"


async def can_code(asker: Asker, watch: Watch) -> bool:
    return any(map(code_lines, await sample(asker, watch, _first(asker))))


def _first(asker: Asker) -> list[Ask]:
    """The user's own come first, and a model may make nothing of them. So the last is asked too."""
    forked = [each for each in situations(asker, "code") if each.fork]
    return [plainly(asker, each, 0) for each in (forked[0], forked[-1])]


async def _run(asker: Asker, watch: Watch) -> Haul:
    if not await can_code(asker, watch):
        return Haul(unable=UNABLE)
    chosen = situations(asker, "code")
    # After the first two, every third task has a system prompt and a date.
    asks = [
        plainly(asker, situation, lap + max(0, place - 1))
        for lap in range(asker.scaled(1))
        for place, situation in enumerate(chosen)
    ]
    asks += with_the_pack(asker, [each for each in chosen if each.fork], "end")
    return await go_on(asker, watch, _first(asker), asks)


PROBE = Probe("code", "Asks for small programs, and reads them as code", _run)
