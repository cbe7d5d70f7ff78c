"""Messages and tools as OpenAI's chat API has them, in a user's rows or a recipe's context."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from convert.errors import UserError
from convert.files.textfile import read_text
from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.records.conversation import Conversation, Tool

_SHAPE = "Write `messages` and `tools` as in a request to OpenAI's chat API."


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    arguments: str | dict[str, Any] = field(default_factory=dict)


class _Entry(Struct):
    function: _Function


class _Part(Struct):
    text: str


class _Turn(Struct):
    role: str
    content: str | int | float | list[_Part] | None = None
    tool_calls: list[_Entry] | None = None


class _Request(Struct):
    messages: list[_Turn]
    tools: list[_Entry] | None = None


def conversation_of(request: Any, origin: str) -> Conversation:
    try:
        parsed = msgspec.convert(request, _Request)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise UserError(f"{origin} is not a conversation: {cause}.", _SHAPE) from None
    tools = (
        Tool(tool.name, tool.description or "", json_text(tool.parameters or {}))
        for tool in (entry.function for entry in parsed.tools or ())
    )
    return Conversation(tuple(_message(turn, origin) for turn in parsed.messages), tuple(tools))


def read_context(path: Path) -> Conversation:
    """The system prompt and the tools of a request. Each row brings its own turns."""
    request = conversation_of(json_object(read_text(path)), str(path))
    system = tuple(message for message in request.messages if message.role == "system")
    if not system:
        raise UserError(f"{path} has no system prompt.", "Add a message with the role system.")
    return Conversation(system, request.tools)


def _message(turn: _Turn, origin: str) -> Message:
    role, content = turn.role.strip().lower(), turn.content
    if isinstance(content, list):
        content = "\n".join(part.text for part in content)
    text = "" if content is None else str(content).strip()
    calls = tuple(_call(entry.function, origin) for entry in turn.tool_calls or ())
    if not (text or calls or role == "tool"):
        raise UserError(f"{origin} has no `content`.", "Fill it in, or take the row out.")
    return Message("system" if role == "developer" else role, text, calls)


def _call(function: _Function, origin: str) -> Call:
    given = function.arguments
    arguments = json_object(given or "{}") if isinstance(given, str) else given
    if arguments is None:
        raise UserError(f"The `arguments` of a call at {origin} are not a JSON object.", _SHAPE)
    return Call(function.name, json_text(arguments))
