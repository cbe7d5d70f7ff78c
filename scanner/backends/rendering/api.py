"""Messages and tools in the shapes of OpenAI's chat API, which chat templates take as well."""

import json
import re
from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec

from convert.model import Message
from scanner.records.conversation import Tool

JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def json_object(text: str) -> dict[str, Any] | None:
    """None for any other text, such as the arguments of a call that a model left unfinished."""
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def api_messages(messages: Iterable[Message], *, parsed: bool) -> list[dict[str, Any]]:
    """Servers take a call's arguments as text, and most templates take them `parsed`."""
    shaped: list[dict[str, Any]] = []
    unanswered: deque[dict[str, str]] = deque()
    count = 0
    for message in messages:
        entry: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool" and unanswered:
            entry |= unanswered.popleft()
        else:
            unanswered.clear()
        for call in message.calls:
            count += 1
            call_id = f"call{count:05}"  # Mistral's templates demand nine letters and digits
            arguments = json_object(call.arguments) if parsed else None
            function = {
                "name": call.name,
                "arguments": call.arguments if arguments is None else arguments,
            }
            made = {"id": call_id, "type": "function", "function": function}
            entry.setdefault("tool_calls", []).append(made)
            unanswered.append({"tool_call_id": call_id, "name": call.name})
        shaped.append(entry)
    return shaped


def api_tools(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": json_object(tool.parameters) or {"type": "object", "properties": {}},
            },
        }
        for tool in tools
    ]
