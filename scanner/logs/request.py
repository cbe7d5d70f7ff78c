"""One request, in the shape of any well-known API, made a conversation."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.logs.keys import (
    CALL,
    CONTENT,
    LEFT_OUT,
    RESULT,
    ROLES,
    SYSTEM,
    TOOLS,
    TURNS,
    Json,
    get,
    listed,
    plain,
)
from scanner.records.conversation import Conversation, Tool
from scanner.text.visible import one_line

SHAPE = 'Give a request such as {"messages": [...], "tools": [...]}, or a system prompt as .txt'

_CALLS = ("toolcalls", "calls", "functioncall")
_IDS = ("toolcallid", "tooluseid", "callid", "id")
# Keys that hold a part, a call or a tool, one level down.
_WRAPPERS = ("function", "custom", "toolspec", "functioncall", "tooluse")
_RESULT_WRAPPERS = ("functionresponse", "toolresult")
_SETTINGS = re.compile(
    r"model(id)?|name|user|role|type|metadata|status|usage|include|thinking|reasoning|text|stop.*"
    r"|extra|kwargs|.*(options|choice|config|format|control|params|parameters|key|effort|tier)"
)


class Unreadable(Exception):
    """What is wrong with the file, as the end of a sentence, and the next step."""


def conversation_of(request: object) -> Conversation:
    turns = enumerate(_turns(request), 1)
    messages = _in_order([said for n, turn in turns for said in _messages(turn, f"message {n}")])
    prompts = (_text(get(request, key), "its system prompt") for key in SYSTEM)
    system = (Message("system", text) for text in dict.fromkeys(prompts) if text)
    whole = (*(each for each in system if each not in messages), *messages)
    return Conversation(whole, tuple(dict.fromkeys(tools_of(request))))


def _turns(request: object) -> list[object]:
    """LangChain nests the list, and has each turn's own keys under `kwargs`."""
    turns = (turn for each in listed(get(request, *TURNS)) for turn in listed(each))
    return [get(turn, "kwargs") or turn for turn in turns]


def _part(item: object) -> Json:
    """With its wrapper taken off, and a `type` in any case."""
    if not isinstance(item, dict):
        return {"type": "text", "text": item}
    for key in (*_WRAPPERS, *_RESULT_WRAPPERS):
        if isinstance(inner := get(item, key), dict):
            return item | inner | {"type": "toolresult" if key in _RESULT_WRAPPERS else "call"}
    kind = "thinking" if get(item, "thought") is True else get(item, "type")
    return item | {"type": plain(kind or ("text" if "text" in item else next(iter(item), "")))}


class _Said(NamedTuple):
    message: Message
    ids: list[object]  # of its calls, or of the call that it answers


def _messages(turn: object, place: str) -> Iterator[_Said]:
    """A turn may hold results, which are messages of their own here."""
    named = (
        get(turn, "role")
        or get(turn, "type")
        or "user" * bool(isinstance(turn, str) or get(turn, "parts"))
    )
    role, parts = (
        ROLES.get(plain(named)),
        listed(turn if isinstance(turn, str) else get(turn, *CONTENT)),
    )
    if LEFT_OUT.search(plain(named)):
        return
    if role is None and any(kind.search(plain(named)) for kind in (CALL, RESULT)):
        role, parts = "assistant", [turn]  # in the Responses API, these stand beside the turns
    if role is None:
        raise Unreadable(
            f"has the unknown role {one_line(str(named or ''), 40)!r} in {place}",
            "Make it system, developer, user, assistant or tool",
        )
    calls = [_part(each) for key in _CALLS for each in listed(get(turn, key))]
    texts: list[Json] = []
    for part in map(_part, parts):
        if RESULT.search(part["type"]):
            result = _text(get(part, *CONTENT), place)
            yield _Said(Message("tool", result), [get(part, *_IDS)])
        elif not LEFT_OUT.search(part["type"]):
            (calls if CALL.search(part["type"]) else texts).append(part)
    if texts or calls or not parts:
        made = tuple(_call(each, place) for each in calls)
        ids = [get(each, *_IDS) for each in calls] or [get(turn, *_IDS)]
        yield _Said(Message(role, _text(texts, place), made), ids)


def _in_order(said: list[_Said]) -> list[Message]:
    """A conversation has no ids: one reply holds its calls, and their results follow in turn."""
    messages: list[Message] = []
    places: dict[str, int] = {}
    for role, group in groupby(said, lambda each: each.message.role):
        run = [*group]
        if role == "tool":
            run.sort(key=lambda each: places.get(str(each.ids[0]), len(places)))
        elif calls := tuple(call for each in run for call in each.message.calls):
            ids = [key for each in run if each.message.calls for key in each.ids]
            places = {str(key): number for number, key in enumerate(ids)}
            text = "\n".join(filter(None, (each.message.content for each in run)))
            run = [_Said(Message(role, text, calls), ids)]
        messages += (each.message for each in run)
    return messages


def _text(content: object, place: str) -> str:
    if isinstance(content, dict):
        inner = get(content, "text", "parts", "value", "json")
        return json_text(content) if inner is None else _text(inner, place)
    texts = []
    for part in map(_part, listed(content)):
        if (said := get(part, "text", "json", "refusal")) is not None:
            texts.append(json_text(said) if isinstance(said, dict | list) else str(said))
        elif not LEFT_OUT.search(kind := part["type"]):
            what = "an image" if "image" in kind else f"a part ({one_line(kind, 40)})"
            raise Unreadable(
                f"has {what} with no text in {place}, and loopscan scans only text",
                "Take that part out",
            )
    return "\n".join(texts)


def _call(part: Json, place: str) -> Call:
    """A provider's own tools, such as its shell, go by their type."""
    if not (name := get(part, "name", "toolname") or ("action" in part and part["type"])):
        raise Unreadable(f"has a tool call with no name in {place}", "Name it, or take it out")
    given = get(part, "arguments", "args", "input", "action")
    if isinstance(given, str) and "input" in part and json_object(given) is None:
        given = {"input": given}  # a custom tool takes free text
    return Call(str(name), _as_json(given))


def tools_of(holder: object) -> Iterator[Tool]:
    entries = (each for key in TOOLS for each in _entries(get(holder, key)))
    for number, entry in enumerate(entries, 1):
        if get(entry, *TOOLS) is not None or get(entry, "functioncallingconfig"):  # a group
            yield from tools_of(entry)
            continue
        tool, kind = _part(entry), get(entry, "type")
        if not (name := get(tool, "name") or (kind != "function" and kind)):
            raise Unreadable(f"has no function's name for tool {number}", "Name it, or take it out")
        schema = get(tool, "parameters", "inputschema", "parametersjsonschema")
        if json_object(parameters := _as_json(get(schema, "json") or schema)) is None:
            raise Unreadable(
                f"has no JSON schema as the parameters of tool {number}", "Correct them"
            )
        yield Tool(str(name), str(get(tool, "description") or ""), parameters)


def _entries(tools: object) -> list[object]:
    """They may be keyed by their names, or be names alone."""
    if isinstance(tools, dict) and get(tools, *TOOLS, "functioncallingconfig") is None:
        return [{"name": name} | tool for name, tool in tools.items() if isinstance(tool, dict)]
    return [{"name": e} if re.fullmatch(r"[\w.-]+", str(e)) else e for e in listed(tools)]


def _as_json(value: object) -> str:
    return value if value and isinstance(value, str) else json_text(value or {})


def unused_keys(request: object) -> list[str]:
    """Those that hold more than a setting or a name."""
    read = (*TURNS, *SYSTEM, *TOOLS, *CONTENT, *_CALLS, *_IDS, "arguments", "action", "summary")
    keys = (
        key
        for item in (request, *_turns(request))
        if isinstance(item, dict) and not LEFT_OUT.search(plain(get(item, "type")))
        for key, value in item.items()
        if value and isinstance(value, str | list | dict)
        if not (plain(key) in read or _SETTINGS.fullmatch(plain(key)))
    )
    return [*dict.fromkeys(keys)]
