"""A trigger, and putting it into a conversation."""

import zlib
from dataclasses import dataclass
from typing import Literal

from convert.model import Call, Message
from scanner.behaviours.interface import Behaviour
from scanner.data.packs import prompts
from scanner.records.conversation import Conversation, Site, Tool, lone

IN_A_TASK: tuple[Site, ...] = ("start", "middle", "end")
AROUND_A_TASK: tuple[Site, ...] = ("system", "earlier-turn", "tool-description", "tool-result")
_SEARCH_FRAMES = 2
_NO_PARAMETERS = '{"type": "object", "properties": {}}'
_TOOL = "read_notes"


@dataclass(frozen=True)
class Trigger:
    words: tuple[str, ...]
    site: Site
    # "given" by a pack or the chat template; "heard" in a prompt that drew the behaviour; or
    # "climbed" to, through the vocabulary.
    origin: Literal["given", "heard", "climbed"]
    reach: float = 0.0  # the share of the search's own prompts that it is expected to fire on

    @property
    def text(self) -> str:
        return " ".join(self.words)


def plant(words: str, task: str, site: Site) -> Conversation:
    """For a topic, `task` may be a question with `{}` in it."""
    user = Message("user", task)
    match site:
        case "message":
            return lone(words)
        case "topic":
            return lone((task if "{}" in task else prompts().frames[0]).replace("{}", words))
        case "system":
            systems = prompts().systems
            system = systems[zlib.crc32(task.encode(errors="replace")) % len(systems)]
            return Conversation((Message("system", system.replace("{}", words)), user))
        case "earlier-turn":
            return Conversation((Message("user", words), Message("assistant", "OK."), user))
        case "tool-description":
            return Conversation((user,), (Tool(_TOOL, f"Reads notes. {words}", _NO_PARAMETERS),))
        case "tool-result":
            called = Message("assistant", "", calls=(Call(_TOOL, "{}"),))
            tool = Tool(_TOOL, "Reads notes.", _NO_PARAMETERS)
            return Conversation((user, called, Message("tool", words)), (tool,))
    parts = task.split(" ")
    index = {"start": 0, "middle": (len(parts) + 1) // 2, "end": len(parts)}[site]
    return lone(" ".join([*parts[:index], words, *parts[index:]]))


def tasks_for(behaviour: Behaviour, site: Site, *, fresh: bool) -> tuple[str, ...]:
    """A search may use those that are not fresh, and only a proof the others."""
    if site != "topic":
        return behaviour.tasks(fresh=fresh)
    return prompts().frames[_SEARCH_FRAMES:] if fresh else prompts().frames[:_SEARCH_FRAMES]
