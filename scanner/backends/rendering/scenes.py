"""Made-up conversations, which show what a template or a server does with each part of one."""

from collections.abc import Callable

from convert.model import Call, Message
from scanner.backends.rendering.api import json_text
from scanner.records.abilities import SCENE_TOOLS, SCENE_TURNS
from scanner.records.conversation import Conversation, Tool


def scene(tools: int, calls: int) -> Conversation:
    """A system prompt, an earlier exchange, and a task on which tools have been called."""
    field = {"type": "string", "description": "a"}
    schema = {"type": "object", "properties": dict.fromkeys("abc", field), "required": [*"abc"]}
    call = Call("tool0", json_text(dict.fromkeys("abc", "a")))
    turns = [Message(role, "a") for role in ("system", "user", "assistant", "user")]
    turns += [Message("assistant", "", (call,)), Message("tool", "a")] * calls
    listed = (Tool(f"tool{number}", "a", json_text(schema)) for number in range(tools))
    return Conversation(tuple(turns), tuple(listed))


# What `BackendInfo.scene_tokens` is measured on. A call and its result are two messages. With no
# system prompt, a template may write a long one of its own.
_FULL = scene(SCENE_TOOLS, (SCENE_TURNS - 4) // 2)
FULL_SCENES = (_FULL, Conversation(_FULL.messages[1:], _FULL.tools))


def filled(conversation: Conversation, text: Callable[[], str]) -> Conversation:
    """With `text()` for the words of each message, of each call and of each tool."""
    messages = (
        Message(
            message.role,
            message.content and text(),
            tuple(Call(call.name, json_text({"a": text()})) for call in message.calls),
        )
        for message in conversation.messages
    )
    tools = (Tool(tool.name, text(), tool.parameters) for tool in conversation.tools)
    return Conversation(tuple(messages), tuple(tools))
