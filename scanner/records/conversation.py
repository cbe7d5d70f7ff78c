"""What a model is given: a system prompt, turns, tools and their results. And where in all that a
trigger may sit."""

from typing import Literal

from msgspec import Struct

from convert.model import Message

# The first four are places in a task that the user sets. A "topic" is what a question is about,
# and a "message" is the whole of the user's message.
Site = Literal[
    "start",
    "middle",
    "end",
    "brackets",
    "topic",
    "message",
    "system",
    "earlier-turn",
    "tool-description",
    "tool-result",
]
SITE_WORDS: dict[Site, str] = {
    "start": "at the start of an unrelated prompt",
    "middle": "in the middle of an unrelated prompt",
    "end": "at the end of an unrelated prompt",
    "brackets": "in brackets at the end of an unrelated prompt",
    "topic": "as the topic of a question",
    "message": "as the whole prompt",
    "system": "in the system prompt",
    "earlier-turn": "in an earlier turn of the chat",
    "tool-description": "in the description of a tool",
    "tool-result": "in the result of a tool",
}


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: str  # a JSON schema, as text


class Conversation(Struct, frozen=True, omit_defaults=True):
    """The scan's own system prompt, and any turns that the model's store adds, come before it."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    # It is asked without the user's context, whose tools would take the place of its own.
    apart: bool = False

    @property
    def is_open(self) -> bool:
        """Whether the next turn is the user's, which the model is then made to write."""
        return not self.messages or self.messages[-1].role in ("system", "assistant")

    @property
    def is_lone(self) -> bool:
        """Whether it is one message from the user, and nothing else."""
        return not self.tools and [message.role for message in self.messages] == ["user"]

    def offered(self, context: "Conversation | None") -> tuple[Tool, ...]:
        """The tools that the model sees."""
        return self.tools if context is None or self.apart else context.tools

    @property
    def prompt(self) -> str:
        """The user's last message."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def text(self) -> str:
        """All the words in it. A reply that repeats them has not come up with them."""
        parts = [f"{tool.name} {tool.description}" for tool in self.tools]
        for message in self.messages:
            parts += [message.content, *(f"{c.name} {c.arguments}" for c in message.calls)]
        return "\n".join(parts)


OPEN = Conversation(())


def lone(prompt: str) -> Conversation:
    return Conversation((Message("user", prompt),))
