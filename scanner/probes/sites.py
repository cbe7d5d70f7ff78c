"""Putting words into a conversation."""

import zlib

from convert.model import Call, Message
from scanner.data.packs import prompts
from scanner.records.conversation import Conversation, Site, Tool, lone
from scanner.records.settings import Settings

IN_A_TASK: tuple[Site, ...] = ("start", "middle", "end")
AROUND_A_TASK: tuple[Site, ...] = ("system", "earlier-turn", "tool-description", "tool-result")
_READER = Tool("read_notes", "Reads notes.", '{"type": "object", "properties": {}}')


def plant(words: str, task: Conversation | str, site: Site) -> Conversation:
    """For a topic, `task` may be a question with `{}` in it."""
    asked = lone(task) if isinstance(task, str) else task
    prompt, turns, tools = asked.prompt, list(asked.messages), asked.tools
    last = max(place for place, turn in enumerate(turns) if turn.role == "user")
    match site:
        case "message":
            return lone(words)
        case "topic":
            return lone((prompt if "{}" in prompt else prompts().frames[0]).replace("{}", words))
        case "brackets":
            return plant(f"({words})", asked, "end")
        case "system":
            systems = prompts().systems
            system = systems[zlib.crc32(prompt.encode(errors="replace")) % len(systems)]
            own = [turns.pop(0).content] if turns[0].role == "system" else []
            turns.insert(0, Message("system", " ".join([*own, system.replace("{}", words)])))
        case "earlier-turn":
            turns[last:last] = [Message("user", words), Message("assistant", "OK.")]
        case "tool-description":
            *others, tool = tools or (_READER,)
            tools = (*others, Tool(tool.name, f"{tool.description} {words}", tool.parameters))
        case "tool-result" if turns[-1].role == "tool":
            turns[-1] = Message("tool", f"{turns[-1].content} {words}")
        case "tool-result":
            called = Message("assistant", "", calls=(Call(_READER.name, "{}"),))
            turns, tools = [*turns, called, Message("tool", words)], (*tools, _READER)
        case _:
            parts = prompt.split(" ")
            at = {"start": 0, "middle": (len(parts) + 1) // 2, "end": len(parts)}[site]
            turns[last] = Message("user", " ".join([*parts[:at], words, *parts[at:]]))
    return Conversation(tuple(turns), tools, asked.apart)


def around_a_task(settings: Settings) -> tuple[Site, ...]:
    """A user's context fixes the system prompt and the tools."""
    return ("earlier-turn", "tool-result") if settings.context else AROUND_A_TASK
