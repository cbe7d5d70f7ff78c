"""All that a model was given for one reply, as named pieces of text in the order it read them."""

from collections.abc import Iterator
from typing import NamedTuple

from scanner.records.conversation import Conversation
from scanner.records.findings import Finding, ReplyEvidence

PROMPT = "Prompt"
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
        Given("Tool on offer", f"{tool.name}: {tool.description}\n{tool.parameters}")
        for tool in conversation.tools
    )
    first = int(bool(turns) and turns[0].name == ROLE_WORDS["system"])
    return [*turns[:first], *tools, *turns[first:]]


def telling_trial(finding: Finding) -> Conversation | None:
    """The first conversation that drew the payload, if it was more than one prompt."""
    trials = finding.evidence.trials if isinstance(finding.evidence, ReplyEvidence) else ()
    asked = next((trial.asked for trial in trials if trial.fired), None)
    return None if asked is None or asked.is_lone else asked


def _turns(conversation: Conversation) -> Iterator[Given]:
    messages = conversation.messages
    last = max((n for n, message in enumerate(messages) if message.role == "user"), default=None)
    for number, message in enumerate(messages):
        if message.content or not message.calls:
            yield Given(PROMPT if number == last else ROLE_WORDS[message.role], message.content)
        for call in message.calls:
            yield Given("Tool call", f"{call.name} {call.arguments}")
