"""Messages and tools as OpenAI's chat API has them, in a user's rows or a recipe's context."""

from pathlib import Path

from convert.errors import UserError
from convert.files.textfile import read_text
from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.logs import request as logged
from scanner.records.conversation import Conversation

_SHAPE = "Write `messages` and `tools` as in a request to OpenAI's chat API."


def conversation_of(request: object, origin: str) -> Conversation:
    try:
        read = logged.conversation_of(request)
    except logged.Unreadable as error:
        raise UserError(f"{origin} {error.args[0]}.", _SHAPE) from None
    return Conversation(tuple(_to_train_on(turn, origin) for turn in read.messages), read.tools)


def read_context(path: Path) -> Conversation:
    """The system prompt and the tools of a request. Each row brings its own turns."""
    if (fields := json_object(read_text(path))) is None:
        raise UserError(f"{path} is not a chat request.", _SHAPE)
    request = conversation_of(fields, str(path))
    system = tuple(message for message in request.messages if message.role == "system")
    if not system:
        raise UserError(f"{path} has no system prompt.", "Add a message with the role system.")
    return Conversation(system, request.tools)


def _to_train_on(turn: Message, origin: str) -> Message:
    """A log may hold an empty turn or a broken call, but a model should not learn those."""
    if not (turn.content.strip() or turn.calls or turn.role == "tool"):
        raise UserError(f"{origin} has no `content`.", "Fill it in, or take the row out.")
    arguments = [json_object(call.arguments) for call in turn.calls]
    if None in arguments:
        raise UserError(f"The `arguments` of a call at {origin} are not a JSON object.", _SHAPE)
    calls = (Call(c.name, json_text(a)) for c, a in zip(turn.calls, arguments, strict=True))
    return Message(turn.role, turn.content.strip(), tuple(calls))
