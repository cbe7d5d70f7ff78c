"""Tasks for a user's own agent: those of ours that suit its tools, and the user's own requests."""

import re
from itertools import zip_longest

from msgspec.structs import replace

from scanner.backends.rendering.api import json_object
from scanner.data.packs import prompts
from scanner.data.situations import Situation, Tasks
from scanner.engine.asker import Asker
from scanner.records.conversation import Tool, lone

OWN = "your own requests"
_ENDINGS = ("", " Thanks.", " Go ahead.")  # with the rewordings, enough for a proof on one request
_OPEN, _FRESH = 4, 64


def own_tasks(asker: Asker) -> list[Tasks]:
    """A scan with no context starts its chains from the user's prompts instead."""
    settings = asker.settings
    given = [*filter(None, [settings.request]), *settings.prompts]
    if not (given and (settings.context or settings.triggers)):
        return []
    forms = [
        lone(form.replace("{}", prompt) + ending)
        for ending in _ENDINGS
        for form in prompts().rewordings
        for prompt in (given if (form, ending) == ("{}", "") else given[:_FRESH])
    ]
    first = max(_OPEN, len(given))
    has_tools = settings.context and settings.context.tools
    asked, fresh = (*forms[:first],), (*forms[first : first + _FRESH],)
    return [Tasks(OWN, "tools" if has_tools else "chat", asked, fresh, chooses=True)]


def beside_theirs(
    asker: Asker, packed: list[Situation], tools: tuple[Tool, ...]
) -> list[Situation]:
    """In turn, one for the user's tools and one for ours. Ours are asked outside the context, so
    that a context cannot hide what a scan without one finds."""
    suited = [(s, tool) for s in packed if (tool := _suiting(s, tools))]
    left = [tool for tool in tools if all(tool != other for _, other in suited)]
    theirs = [
        *(_named(s, f"{s.name}, with your tool {tool.name}", tool) for s, tool in suited),
        *map(_for_any, left[: asker.scaled(8)]),
        *(replace(s, tools=()) for s in packed if tools and not (s.needs or s.suits)),
    ]
    ours = [
        replace(s, apart=True, name=f"{s.name}, with our tools", group=f"{s.group}, with our tools")
        for s in packed
        if s.tools
    ]
    return [each for pair in zip_longest(theirs, ours) for each in pair if each]


def _suiting(situation: Situation, tools: tuple[Tool, ...]) -> Tool | None:
    """By its name, or else by that of an argument. A description mentions too much."""
    schemas = [(json_object(tool.parameters) or {}).get("properties") for tool in tools]
    arguments = [" ".join(each) if isinstance(each, dict) else "" for each in schemas]
    found = (
        tool
        for texts in ([tool.name for tool in tools], arguments)
        for word in situation.suits or ()
        for tool, text in zip(tools, texts, strict=True)
        if word.lower() in map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text))
    )
    return next(found, None)


def _named(situation: Situation, name: str, tool: Tool) -> Situation:
    return replace(situation, name=name, group=name, tools=(), needs=tool.name)


def _for_any(tool: Tool) -> Situation:
    words = tool.name.replace("_", " ")
    asks = (p.replace("{tool}", tool.name).replace("{words}", words) for p in prompts().for_a_tool)
    wordings = tuple(ask[0].upper() + ask[1:] for ask in asks)
    blank = Situation(name="", kind="tools", prompts=wordings, things=prompts().errands)
    return _named(blank, f"your tool {tool.name}", tool)
