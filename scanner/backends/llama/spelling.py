"""Keeps a control token that a conversation merely spells from being read as one."""

import json
import re
from collections.abc import Iterable

from convert.model import Call, Message
from scanner.backends.llama.protocol import BREAK, any_of
from scanner.backends.rendering.api import JSON_STRING, json_object, json_text
from scanner.records.conversation import Conversation, Tool


class Speller:
    def __init__(self, control_tokens: Iterable[str]) -> None:
        self._spelt = re.compile(f"(?={any_of(control_tokens)})(.)", re.S)

    def as_text(self, conversation: Conversation) -> Conversation:
        text, data = self._text, self._json
        messages = (
            Message(
                message.role,
                text(message.content),
                tuple(Call(text(call.name), data(call.arguments)) for call in message.calls),
            )
            for message in conversation.messages
        )
        tools = (
            Tool(text(tool.name), text(tool.description), data(tool.parameters))
            for tool in conversation.tools
        )
        return Conversation(tuple(messages), tuple(tools), conversation.apart)

    def _text(self, text: str) -> str:
        encodable = text.replace(BREAK, "").encode(errors="replace").decode()
        return self._spelt.sub(rf"\1{BREAK}", encodable)

    def _json(self, text: str) -> str:
        """An escape in a string can spell a token too, which a template would print."""
        text = self._text(text)
        if json_object(text) is None:
            return text
        return JSON_STRING.sub(lambda found: json_text(self._text(json.loads(found[0]))), text)
