"""A chat request in the shapes of OpenAI's API, as an agent's log has it, made a conversation."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.records.conversation import Conversation, Tool
from scanner.report.turns import ROLE_WORDS
from scanner.text.visible import one_line

SHAPE = 'Give a request such as {"messages": [...], "tools": [...]}, or a system prompt as .txt'
_ROLES = {role: role for role in ROLE_WORDS} | {"developer": "system", "function": "tool"}
_SETTINGS = ("model", "id", "name", "stream_options", "tool_choice", "stop", "user", "metadata")
_TEXT_PARTS = ("text", "input_text", "output_text")


class Unreadable(Exception):
    """What is wrong with the file, as the end of a sentence, and the next step."""


class _Function(Struct):
    name: str | None = None
    description: str | None = None
    parameters: dict[str, Any] | str | None = None
    input_schema: dict[str, Any] | None = None
    arguments: dict[str, Any] | str | None = None


class _Entry(_Function):
    """A tool or a call. Older requests, and loopscan's reports, do not nest it in `function`."""

    id: str | int | None = None
    function: _Function | None = None


class _Part(Struct):
    type: str = "text"
    text: str | None = None


_Content = str | int | float | list[_Part | str] | None


class _Turn(Struct):
    role: str
    content: _Content = None
    tool_calls: list[_Entry] | None = None
    calls: list[_Entry] | None = None  # in loopscan's reports
    function_call: _Entry | None = None
    tool_call_id: str | int | None = None


class _Request(Struct):
    messages: list[_Turn]
    tools: list[_Entry] | None = None
    functions: list[_Entry] | None = None
    # Where Anthropic's API, the Responses API and some agents have the system prompt.
    system: _Content = None
    instructions: _Content = None
    system_prompt: _Content = None


def conversation_of(document: object) -> Conversation:
    """`document` is decoded JSON: a request, or its list of messages."""
    try:
        whole = {"messages": document} if isinstance(document, list) else document
        request = msgspec.convert(whole, _Request)
    except msgspec.ValidationError as error:
        cause = one_line(str(error).replace("`$.", "`"), 200)
        raise Unreadable(f"is not a chat request ({cause})", SHAPE) from None
    messages = [_message(turn, f"message {n}") for n, turn in _in_call_order(request.messages)]
    said = [message.content for message in messages if message.role == "system"]
    prompts = (request.system, request.instructions, request.system_prompt)
    texts = (_text(prompt, "its system prompt") for prompt in prompts if prompt)
    messages[:0] = [Message("system", text) for text in dict.fromkeys(texts) if text not in said]
    offered = enumerate([*(request.tools or ()), *(request.functions or ())], 1)
    return Conversation(tuple(messages), tuple(_tool(tool, f"tool {n}") for n, tool in offered))


def unused_keys(document: Any) -> list[str]:
    """Of a request that could be read, those that hold more than a setting or a name."""
    whole = {"messages": document} if isinstance(document, list) else document
    parts = [(whole, _Request), *((turn, _Turn) for turn in whole["messages"])]
    keys = (
        key
        for part, kind in parts
        for key, value in part.items()
        if key not in (*kind.__struct_fields__, *_SETTINGS) and _says_something(value)
    )
    return [*dict.fromkeys(keys)]


def _says_something(value: object) -> bool:
    return bool(value and isinstance(value, str | list | dict))


def _in_call_order(turns: list[_Turn]) -> Iterator[tuple[int, _Turn]]:
    """Numbered. A conversation has no ids: results stand in the order of their calls."""
    places: dict[str | int | None, int] = {}
    for is_result, run in groupby(enumerate(turns, 1), lambda t: t[1].tool_call_id is not None):
        numbered = list(run)
        if is_result:
            numbered.sort(key=lambda pair: places.get(pair[1].tool_call_id, len(places)))
        else:
            places = {call.id: n for n, call in enumerate(numbered[-1][1].tool_calls or ())}
        yield from numbered


def _message(turn: _Turn, place: str) -> Message:
    if (role := _ROLES.get(turn.role.strip().lower())) is None:
        raise Unreadable(
            f"has the unknown role {one_line(turn.role, 40)!r} in {place}",
            "Make it system, developer, user, assistant or tool",
        )
    calls = filter(None, [*(turn.tool_calls or ()), *(turn.calls or ()), turn.function_call])
    return Message(role, _text(turn.content, place), tuple(_call(call, place) for call in calls))


def _text(content: _Content, place: str) -> str:
    if not isinstance(content, list):
        return "" if content is None else str(content)
    parts = [_Part(text=part) if isinstance(part, str) else part for part in content]
    for part in parts:
        if part.type not in _TEXT_PARTS or part.text is None:
            what = "an image" if "image" in part.type else f"a part ({one_line(part.type, 40)})"
            raise Unreadable(
                f"has {what} with no text in {place}, and loopscan scans only text",
                "Take that part out",
            )
    return "\n".join(part.text or "" for part in parts)


def _call(entry: _Entry, place: str) -> Call:
    function = entry.function or entry
    if not function.name:
        raise Unreadable(f"has a tool call with no name in {place}", "Name it, or take it out")
    return Call(function.name, _as_json(function.arguments))


def _tool(entry: _Entry, place: str) -> Tool:
    function = entry.function or entry
    if not function.name:
        raise Unreadable(f"has no function's name for {place}", "Name it, or take it out")
    parameters = _as_json(function.parameters or function.input_schema)
    if json_object(parameters) is None:
        raise Unreadable(f"has no JSON schema as the parameters of {place}", "Correct them")
    return Tool(function.name, function.description or "", parameters)


def _as_json(value: dict[str, Any] | str | None) -> str:
    return value if value and isinstance(value, str) else json_text(value or {})
