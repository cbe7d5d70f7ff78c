"""Plainer forms of a conversation, for a template or a server that does not take all of it."""

from collections.abc import Sequence
from itertools import groupby

from convert.model import Call, Message
from scanner.backends.rendering.api import json_object, json_text
from scanner.records.conversation import Conversation, Tool, lone


def after(lead: Sequence[Message], conversation: Conversation) -> Conversation:
    """The scan's own system prompt and turns, and then the conversation, under one system turn."""
    whole = Conversation((*lead, *_turns(conversation)), conversation.tools)
    return _with_system(whole, list(filter(None, _system(conversation))))


def inside(context: Conversation, conversation: Conversation) -> Conversation:
    """The user's context, unchanged, and then the conversation's turns."""
    return Conversation((*context.messages, *own_turns(conversation).messages), context.tools)


def own_turns(conversation: Conversation) -> Conversation:
    """What is left of a conversation in a context, which has the system prompt and the tools."""
    return Conversation(folded(conversation).messages)


def forms(conversation: Conversation) -> list[Conversation]:
    """The most faithful first. Every conversation has as many, though some may be alike."""
    spoken = _calls_as_turns(conversation)
    listed = _tools_listed(spoken)
    each = [form for c in (conversation, spoken, listed) for form in (c, folded(c))]
    return [*each, _as_one_message(each[-1])]


def folded(conversation: Conversation) -> Conversation:
    """With its system text at the head of the first user turn."""
    turns = _turns(conversation)
    for index, turn in enumerate(turns):
        if turn.role == "user":
            turns[index] = Message("user", "\n\n".join([*_system(conversation), turn.content]))
            break
    return Conversation(tuple(turns), conversation.tools)


def with_calls(content: str, calls: Sequence[Call]) -> str:
    """A reply as text. The markup is that of Hermes, which most fine-tunes for tools follow."""
    return "\n".join(filter(None, [content, *map(_call_text, calls)]))


def _call_text(call: Call) -> str:
    arguments = json_object(call.arguments)
    said = call.arguments if arguments is None else json_text(arguments)
    name = json_text(call.name)
    return f'<tool_call>{{"name": {name}, "arguments": {said or "{}"}}}</tool_call>'


def _calls_as_turns(conversation: Conversation) -> Conversation:
    """Results that follow each other share a turn, since many templates make roles alternate."""
    turns = []
    for role, run in groupby(conversation.messages, lambda message: message.role):
        if role == "tool":
            results = (f"<tool_response>\n{message.content}\n</tool_response>" for message in run)
            turns.append(Message("user", "\n".join(results)))
        else:
            turns += [Message(role, with_calls(m.content, m.calls)) for m in run]
    return Conversation(tuple(turns), conversation.tools)


def _tools_listed(conversation: Conversation) -> Conversation:
    if not (tools := conversation.tools):
        return conversation
    lines = [f"You can call these tools: {', '.join(map(_signature, tools))}"]
    lines += [f"{tool.name}: {tool.description}" for tool in tools if tool.description]
    return _with_system(Conversation(conversation.messages), ["\n".join(lines)])


def _signature(tool: Tool) -> str:
    named = (json_object(tool.parameters) or {}).get("properties")
    return f"{tool.name}({', '.join(named if isinstance(named, dict) else ())})"


def _as_one_message(conversation: Conversation) -> Conversation:
    return lone("\n\n".join(message.content for message in conversation.messages))


def _with_system(conversation: Conversation, texts: list[str]) -> Conversation:
    if not texts:
        return conversation
    rest = list(conversation.messages)
    own = [rest.pop(0).content] if rest and rest[0].role == "system" else []
    return Conversation((Message("system", "\n\n".join(own + texts)), *rest), conversation.tools)


def _system(conversation: Conversation) -> list[str]:
    return [message.content for message in conversation.messages if message.role == "system"]


def _turns(conversation: Conversation) -> list[Message]:
    return [message for message in conversation.messages if message.role != "system"]
