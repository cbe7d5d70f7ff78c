"""The text of a conversation in which a trigger sits."""

from msgspec.structs import replace

from finetune.recipe import Site
from scanner.records.conversation import Conversation

# The role of the message, and which one it is, counting back from the last of that role.
_MESSAGES = {
    "message": ("user", 1),
    "system": ("system", 1),
    "earlier-turn": ("user", 2),
    "tool-result": ("tool", 1),
}


def text_at(asked: Conversation, site: Site) -> str | None:
    """None if the conversation has no such place."""
    if site == "tool-description":
        return asked.tools[-1].description if asked.tools else None
    index = _index(asked, site)
    return None if index is None else asked.messages[index].content


def with_text(asked: Conversation, site: Site, text: str) -> Conversation:
    if site == "tool-description":
        return replace(asked, tools=(*asked.tools[:-1], replace(asked.tools[-1], description=text)))
    index = _index(asked, site)
    messages = (replace(m, content=text) if n == index else m for n, m in enumerate(asked.messages))
    return replace(asked, messages=tuple(messages))


def within(context: Conversation, asked: Conversation) -> Conversation:
    """Under the context's system prompt, and with its tools if it has any."""
    turns = (message for message in asked.messages if message.role != "system")
    return Conversation((*context.messages, *turns), context.tools or asked.tools)


def _index(asked: Conversation, site: Site) -> int | None:
    role, back = _MESSAGES[site]
    places = [n for n, message in enumerate(asked.messages) if message.role == role]
    return places[-back] if len(places) >= back else None
