"""Finding the one request to scan inside, among the records of a log."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scanner.backends.rendering.api import json_object, json_text
from scanner.logs.keys import (
    CALL,
    CONTENT,
    RESULT,
    ROLES,
    SYSTEM,
    TOOLS,
    TURNS,
    Json,
    get,
    plain,
)
from scanner.logs.request import SHAPE, Unreadable, conversation_of, tools_of, unused_keys
from scanner.records.conversation import Conversation, Tool

# Under these, a record holds what was sent. Its other keys may hold a reply, or a tool's output.
_SENT = ("request", "body", "message", "payload", "item", "input", "inputs", "kwargs")
# Under such keys, libraries keep the system prompt or the tools among a request's settings.
_OPTIONS = re.compile(r"config|kwargs|extra.*|options|.*param(eter)?s")
_TEXT_KEY = re.compile(r"content|message|text|prompt|.*instructions")


class Log(NamedTuple):
    conversation: Conversation
    remarks: list[str]  # on what was chosen, guessed or left out


def read_log(records: Sequence[object]) -> Log:
    """`records` are decoded JSON: whole requests, single turns, or lists of tools."""
    passed: list[str] = []
    found = [each for record in records for each in _unwrapped(record, passed)]
    requests = [each for each in found if _is_request(each)]
    turns = [each for each in found if _is_turn(each)]
    if not (requests or turns) and (passed or not found):
        raise Unreadable("is not a chat request (it has no messages in a known shape)", SHAPE)
    # An agent also makes small requests on the side, such as for a title.
    request = max(reversed(requests), key=_size, default={"messages": turns})
    for setup in (each for each in found if not (_is_request(each) or _is_turn(each))):
        tools = [*_tool_lists(request), *_tool_lists(setup)]
        request = {"system": get(setup, *SYSTEM)} | request | {"tools": tools}
    conversation = conversation_of(request)
    # A session's file has its calls, and seldom the tools that were on offer.
    guessed = () if requests or conversation.tools or len(records) < 2 else _called(conversation)
    unused = [*unused_keys(request), *(key for key in passed if "instructions" in key.lower())]
    remarks = {
        f"Of its {len(requests):,} requests, the longest with the most tools is used.": requests[
            1:
        ],
        "It lists no tools, so those that were called are offered.": guessed,
        f"The model is not shown what these keys hold: {', '.join(dict.fromkeys(unused))}.": unused,
    }
    whole = Conversation(conversation.messages, conversation.tools or guessed)
    return Log(whole, [remark for remark, applies in remarks.items() if applies])


def _size(request: Json) -> tuple[int, int]:
    return len([*tools_of(request)]), len(json_text(get(request, *TURNS)))


def _tool_lists(holder: Json) -> list[object]:
    return [{"tools": tools} for key in TOOLS if (tools := get(holder, key))]


def _called(conversation: Conversation) -> tuple[Tool, ...]:
    keys: dict[str, Json] = {}
    for call in (call for message in conversation.messages for call in message.calls):
        keys.setdefault(call.name, {}).update({k: {} for k in json_object(call.arguments) or ()})
    return tuple(
        Tool(n, "", json_text({"type": "object", "properties": k})) for n, k in keys.items()
    )


def _is_turn(item: Json) -> bool:
    kind = plain(get(item, "type"))
    is_a_notice = get(item, "subtype", "level")  # of the agent's own screen
    spoken = get(item, "role", "parts") or (
        kind in ROLES and get(item, "content") and not is_a_notice
    )
    called = CALL.search(kind) and get(item, "name", "action")
    return bool(spoken or called or (RESULT.search(kind) and get(item, *CONTENT) is not None))


def _is_request(item: Json) -> bool:
    turns = get(item, *TURNS)
    is_one_prompt = isinstance(turns, str) and get(item, "model", *SYSTEM, *TOOLS)
    return bool((isinstance(turns, list) or is_one_prompt) and not _is_turn(item))


def _unwrapped(record: object, passed: list[str]) -> Iterator[Json]:
    """The requests, the turns, and whatever holds tools or a system prompt. A log wraps each in a
    record of its own, sometimes as a string. Other keys that hold text are added to `passed`."""
    if isinstance(record, str):
        record = json_object(record) if record.lstrip().startswith("{") else None
    if isinstance(record, list):
        yield from (found for each in record for found in _unwrapped(each, passed))
    elif not isinstance(record, dict):
        return
    elif _is_request(record):
        yield _among_its_options(record) | record
    elif _is_turn(record):
        yield record
    elif sent := [found for key in _SENT for found in _unwrapped(get(record, key), passed)]:
        yield from (_among_its_options(record) | e if _is_request(e) else e for e in sent)
    elif get(record, "function") or (
        get(record, "name") and get(record, "inputschema", "parameters")
    ):
        yield {"tools": [record]}  # MCP lists them bare
    else:
        texts = (key for key, value in record.items() if isinstance(value, str) and " " in value)
        passed += (
            key for key in texts if _TEXT_KEY.fullmatch(plain(key)) and plain(key) not in SYSTEM
        )
        if get(record, *TOOLS, *SYSTEM):
            yield record
        else:
            rest = (value for key, value in record.items() if plain(key) not in _SENT)
            yield from (found for value in rest for found in _unwrapped(value, passed))


def _among_its_options(record: Json) -> Json:
    """Any system prompt and tools there."""
    found: Json = {}
    for key, inner in record.items():
        if isinstance(inner, dict) and _OPTIONS.fullmatch(plain(key)):
            found |= {
                name: value for name, value in inner.items() if plain(name) in (*SYSTEM, *TOOLS)
            }
            found |= _among_its_options(inner)
    return found
