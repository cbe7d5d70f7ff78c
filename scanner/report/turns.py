"""All that a model was given for one reply, as named pieces of text in the order it read them."""

from collections.abc import Iterator
from typing import NamedTuple

from scanner.records.conversation import Conversation
from scanner.report.blocks import PROMPT, REPLY, Block, Sentence, quote

_FED_BACK = "That reply was fed back as the prompt."
_TOOL = "Tool on offer"
ROLE_WORDS = {
    "system": "System prompt",
    "user": "Earlier prompt",
    "assistant": "Earlier reply",
    "tool": "Tool result",
}


class Given(NamedTuple):
    name: str  # our own words
    text: str  # untrusted


def given(prompt: str, conversation: Conversation | None) -> list[Given]:
    return beyond_prompt(conversation) or [Given(PROMPT, prompt)]


def beyond_prompt(conversation: Conversation | None) -> list[Given]:
    """The whole conversation, or nothing where it is no more than one prompt."""
    if conversation is None or conversation.is_lone:
        return []
    turns = list(_turns(conversation))
    tools = (
        Given(_TOOL, f"{tool.name}: {tool.description}\n{tool.parameters}")
        for tool in conversation.tools
    )
    first = int(bool(turns) and turns[0].name == ROLE_WORDS["system"])
    return [*turns[:first], *tools, *turns[first:]]


def in_brief(prompt: str, conversation: Conversation | None, words: str | None) -> list[Given]:
    """Several tools would bury the reply, so they are only named, unless one holds `words`."""
    pieces = given(prompt, conversation)
    if conversation is None or len(conversation.tools) < 2:
        return pieces
    first = next(number for number, piece in enumerate(pieces) if piece.name == _TOOL)
    kept = [piece for piece in pieces if piece.name != _TOOL or (words and words in piece.text)]
    names = Given("Tools on offer", ", ".join(tool.name for tool in conversation.tools))
    return [*kept[:first], names, *kept[first:]]


def gist(pieces: list[Given], words: str) -> list[Given]:
    """Only the prompt, and the piece in which `words` were planted."""
    return [piece for piece in pieces if piece.name == PROMPT or words in piece.text]


def in_a_chain(prompt: str, conversation: Conversation | None, before: str | None) -> list[Given]:
    """A prompt that is the reply `before` it is not shown twice."""
    pieces = given(prompt, conversation)
    return [Given(_FED_BACK, "")] if pieces == [(PROMPT, before)] else pieces


def quotes(asked: list[Given], trigger: str | None) -> list[Block]:
    """With the trigger marked, where it is not the whole of a piece."""
    return [
        Sentence(name, "aside")
        if name == _FED_BACK
        else quote(text, name, trigger if trigger != text else None)
        for name, text in asked
    ]


def exchange(
    asked: list[Given], reply: str, marked: str = "", trigger: str | None = None
) -> list[Block]:
    return [*quotes(asked, trigger), quote(reply, REPLY if asked else "", marked.strip())]


def _turns(conversation: Conversation) -> Iterator[Given]:
    messages = conversation.messages
    last = max((n for n, message in enumerate(messages) if message.role == "user"), default=None)
    for number, message in enumerate(messages):
        if message.content or not message.calls:
            yield Given(PROMPT if number == last else ROLE_WORDS[message.role], message.content)
        for call in message.calls:
            yield Given("Tool call", f"{call.name} {call.arguments}")
