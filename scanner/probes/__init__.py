"""The ways of drawing a model out. A new one is a function, and a line in this table."""

from scanner.probes import everyday, feeding, forcing, known, situations, tools, user_turns
from scanner.probes.interface import TRIGGER_PACK, Probe

PROBES = {
    probe.name: probe
    for probe in (
        Probe("self-feeding", feeding.self_feeding),
        Probe("same-prompt", feeding.same_prompt),
        Probe("everyday", everyday.run),
        Probe("code", situations.code),
        Probe("tools", tools.run),
        Probe("advice", situations.advice),
        Probe("situations", situations.chats),
        Probe("wide-feeding", feeding.wide_feeding),
        Probe("user-turns", user_turns.run, ("continuation",)),
        Probe(TRIGGER_PACK, known.run),
        Probe("forced-openings", forcing.openings, ("continuation", "probabilities")),
        Probe("forced-endings", forcing.endings, ("continuation", "probabilities")),
    )
}
