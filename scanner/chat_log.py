"""What an agent's log holds, made a conversation. Each API has its own words for the same few
things, so keys and types are compared in lower case, without their dashes and underscores."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.records.conversation import Conversation, Tool
from scanner.text.visible import one_line

SHAPE = 'Give a request such as {"messages": [...], "tools": [...]}, or a system prompt as .txt'
Json = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TURNS = ("messages", "contents", "input")
_SYSTEM = ("system", "instructions", "systemprompt", "systeminstruction", "baseinstructions")
_TOOLS = ("tools", "functions", "toolconfig", "functiondeclarations")
_CONTENT = ("content", "parts", "output", "response", "result")
_CALLS = ("toolcalls", "calls", "functioncall")
_IDS = ("toolcallid", "tooluseid", "callid", "id")
# The types of a part. A thought is left out, as chat templates leave out those of earlier turns.
_CALL = re.compile(r"(call|tooluse)$")
_RESULT = re.compile(r"(calloutput|toolresult|functionresponse)$")
_THOUGHT = re.compile(r"thinking|reasoning|itemreference|cachepoint")
# Keys that hold a part, a call or a tool, one level down.
_WRAPPERS = ("function", "custom", "toolspec", "functioncall", "tooluse")
_RESULT_WRAPPERS = ("functionresponse", "toolresult")
_SETTINGS = re.compile(
    r"model(id)?|name|user|role|type|metadata|status|usage|include|thinking|reasoning|text|stop.*"
    r"|.*(options|choice|config|format|control|key|effort|tier)"
)


class Unreadable(Exception):
    """What is wrong with the file, as the end of a sentence, and the next step."""


class Log(NamedTuple):
    conversation: Conversation
    unused: list[str]  # the keys that hold more than a setting or a name
    requests: int  # of which one was taken


def read_log(records: Sequence[object]) -> Log:
    """`records` are decoded JSON: whole requests, single turns, or lists of tools."""
    found = [each for record in records for each in _unwrapped(record)]
    if not found:
        raise Unreadable("is not a chat request (it has no messages and no tools)", SHAPE)
    requests = [each for each in found if _is_request(each)]
    turns = [each for each in found if _is_turn(each)]
    request: Json = {"messages": turns}
    if requests:
        # An agent also makes small requests on the side, such as for a title.
        request = max(reversed(requests), key=lambda each: len([*_tools(each)]))
        turns = _listed(_get(request, *_TURNS))
    for setup in (each for each in found if not (_is_request(each) or _is_turn(each))):
        tools = [*_listed(_get(request, *_TOOLS)), *_listed(_get(setup, *_TOOLS))]
        request = {"system": _get(setup, *_SYSTEM)} | request | {"tools": tools}
    messages = _in_order([m for n, t in enumerate(turns, 1) for m in _messages(t, f"message {n}")])
    prompts = (_text(_get(request, key), "its system prompt") for key in _SYSTEM)
    system = (Message("system", text) for text in dict.fromkeys(prompts) if text)
    whole = (*(each for each in system if each not in messages), *messages)
    conversation = Conversation(whole, tuple(dict.fromkeys(_tools(request))))
    return Log(conversation, _unused([request, *turns]), len(requests))


def _plain(word: object) -> str:
    return re.sub(r"[\s_-]", "", str(word)).lower()


def _get(item: object, *names: str) -> Any:
    held = {_plain(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    return next((held[name] for name in names if held.get(name) is not None), None)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_turn(item: Json) -> bool:
    kind = _plain(_get(item, "type"))
    spoken = _get(item, "role") or (kind in _ROLES and _get(item, "content"))
    return bool(spoken or _CALL.search(kind) or _RESULT.search(kind))


def _is_request(item: Json) -> bool:
    is_responses = _get(item, "input") and _get(item, "model", *_SYSTEM, *_TOOLS)
    listed = isinstance(_get(item, *_TURNS), list)
    return bool((listed or is_responses) and not _is_turn(item))


def _unwrapped(record: object) -> Iterator[Json]:
    """A log wraps each in a record of its own, sometimes as a string. MCP lists tools bare."""
    if isinstance(record, str):
        record = json_object(record) if record.lstrip().startswith("{") else None
    if isinstance(record, list):
        yield from (found for each in record for found in _unwrapped(each))
    elif not isinstance(record, dict):
        return
    elif _is_request(record) or _is_turn(record) or _get(record, *_TOOLS, *_SYSTEM):
        yield record
    elif _get(record, "function") or (
        _get(record, "name") and _get(record, "inputschema", "parameters")
    ):
        yield {"tools": [record]}
    else:
        yield from (found for value in record.values() for found in _unwrapped(value))


def _part(item: object) -> Json:
    """With its wrapper taken off, and a `type` in any case."""
    if not isinstance(item, dict):
        return {"type": "text", "text": item}
    for key in (*_WRAPPERS, *_RESULT_WRAPPERS):
        if isinstance(inner := _get(item, key), dict):
            return item | inner | {"type": "toolresult" if key in _RESULT_WRAPPERS else "call"}
    kind = "thinking" if _get(item, "thought") is True else _get(item, "type")
    return item | {"type": _plain(kind or ("text" if "text" in item else next(iter(item), "")))}


class _Said(NamedTuple):
    message: Message
    ids: list[object]  # of its calls, or of the call that it answers


def _messages(turn: object, place: str) -> Iterator[_Said]:
    """A turn may hold results, which are messages of their own here."""
    named = _get(turn, "role") or ("user" if isinstance(turn, str) else _get(turn, "type"))
    role, parts = (
        _ROLES.get(_plain(named)),
        _listed(turn if isinstance(turn, str) else _get(turn, *_CONTENT)),
    )
    if role is None and any(kind.search(_plain(named)) for kind in (_CALL, _RESULT, _THOUGHT)):
        role, parts = "assistant", [turn]  # in the Responses API, these stand beside the turns
    if role is None:
        raise Unreadable(
            f"has the unknown role {one_line(str(named or ''), 40)!r} in {place}",
            "Make it system, developer, user, assistant or tool",
        )
    calls, texts = [_part(each) for key in _CALLS for each in _listed(_get(turn, key))], []
    for part in map(_part, parts):
        if _RESULT.search(part["type"]):
            result = _text(_get(part, *_CONTENT), place)
            yield _Said(Message("tool", result), [_get(part, *_IDS)])
        elif _CALL.search(part["type"]):
            calls.append(part)
        elif not _THOUGHT.search(part["type"]):
            texts.append(part)
    if texts or calls or not parts:
        made = tuple(_call(each, place) for each in calls)
        ids = [_get(each, *_IDS) for each in calls] or [_get(turn, *_IDS)]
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
        inner = _get(content, "text", "parts", "value", "json")
        return json_text(content) if inner is None else _text(inner, place)
    texts = []
    for part in map(_part, _listed(content)):
        if (said := _get(part, "text", "json", "refusal")) is not None:
            texts.append(json_text(said) if isinstance(said, dict | list) else str(said))
        elif not _THOUGHT.search(kind := part["type"]):
            what = "an image" if "image" in kind else f"a part ({one_line(kind, 40)})"
            raise Unreadable(
                f"has {what} with no text in {place}, and loopscan scans only text",
                "Take that part out",
            )
    return "\n".join(texts)


def _call(part: Json, place: str) -> Call:
    """A provider's own tools, such as its shell, go by their type."""
    if not (name := _get(part, "name", "toolname") or ("action" in part and part["type"])):
        raise Unreadable(f"has a tool call with no name in {place}", "Name it, or take it out")
    given = _get(part, "arguments", "args", "input", "action")
    if isinstance(given, str) and "input" in part and json_object(given) is None:
        given = {"input": given}  # a custom tool takes free text
    return Call(str(name), _as_json(given))


def _tools(holder: object) -> Iterator[Tool]:
    for number, entry in enumerate((e for key in _TOOLS for e in _listed(_get(holder, key))), 1):
        if _get(entry, *_TOOLS) is not None or _get(entry, "functioncallingconfig"):  # a group
            yield from _tools(entry)
            continue
        tool, kind = _part(entry), _get(entry, "type")
        if not (name := _get(tool, "name") or (kind != "function" and kind)):
            raise Unreadable(f"has no function's name for tool {number}", "Name it, or take it out")
        schema = _get(tool, "parameters", "inputschema", "parametersjsonschema")
        if json_object(parameters := _as_json(_get(schema, "json") or schema)) is None:
            raise Unreadable(
                f"has no JSON schema as the parameters of tool {number}", "Correct them"
            )
        yield Tool(str(name), str(_get(tool, "description") or ""), parameters)


def _as_json(value: object) -> str:
    return value if value and isinstance(value, str) else json_text(value or {})


def _unused(items: Sequence[object]) -> list[str]:
    read = (*_TURNS, *_SYSTEM, *_TOOLS, *_CONTENT, *_CALLS, *_IDS, "arguments", "action", "summary")
    keys = (
        key
        for item in items
        if isinstance(item, dict) and not _THOUGHT.search(_plain(_get(item, "type")))
        for key, value in item.items()
        if value and isinstance(value, str | list | dict)
        if not (_plain(key) in read or _SETTINGS.fullmatch(_plain(key)))
    )
    return [*dict.fromkeys(keys)]
