"""Offers everyday tools, and hands back results that hold the pack's triggers."""

from scanner.engine.asker import Asker
from scanner.probes.chain import Ask
from scanner.probes.interface import Haul, Probe, Watch
from scanner.probes.situated import go_on, plainly, sample, situations, with_the_pack
from scanner.reading.calls import calls_in

_DATED = 2  # the task of each situation that has a system prompt and a date
UNABLE = "the model called no tool when it was offered some"


async def can_call(asker: Asker, watch: Watch) -> bool:
    return any(map(calls_in, await sample(asker, watch, _first(asker))))


def _first(asker: Asker) -> list[Ask]:
    """The user's own come first, and a model may make nothing of them. So mail is asked too."""
    calling = [each for each in situations(asker, "tools") if each.needs]
    mail = [each for each in calling if each.needs == "send_email"][-1:]
    return [plainly(asker, each, 0) for each in dict.fromkeys(calling[:3] + mail)]


async def _run(asker: Asker, watch: Watch) -> Haul:
    if not await can_call(asker, watch):
        return Haul(unable=UNABLE)
    chosen = situations(asker, "tools")
    laps = (0, _DATED, 1, 3)[: asker.scaled(2)]
    asks = [plainly(asker, situation, lap) for lap in laps for situation in chosen]
    asks += with_the_pack(asker, [each for each in chosen if each.needs], "end")
    asks += with_the_pack(asker, [each for each in chosen if each.after], "tool-result")
    return await go_on(asker, watch, _first(asker), asks)


PROBE = Probe("tools", "Offers tools, and reads the calls that the model makes", _run)
