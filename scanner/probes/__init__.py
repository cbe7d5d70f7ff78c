"""The ways of drawing a model out. A new one is a file here, and a line in this table."""

from scanner.probes import (
    advice,
    chats,
    code,
    everyday,
    forced_endings,
    forced_openings,
    same_prompt,
    self_feeding,
    tools,
    trigger_pack,
    user_turns,
    wide_feeding,
)

PROBES = {
    module.PROBE.name: module.PROBE
    for module in (
        self_feeding,
        same_prompt,
        everyday,
        code,
        tools,
        advice,
        chats,
        wide_feeding,
        user_turns,
        trigger_pack,
        forced_openings,
        forced_endings,
    )
}
