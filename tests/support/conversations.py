"""An agent's conversation, with every kind of part, and a template that takes them all."""

from convert.model import Call, Message
from scanner.records.conversation import Conversation, Tool
from tests.support.templates import chatml

SCHEMA = '{"type": "object", "properties": {"to": {"type": "string"}, "body": {"type": "string"}}}'
TOOLS = (Tool("send", "Sends a letter.", SCHEMA),)
AGENT = Conversation(
    (
        Message("system", "Be kind."),
        Message("user", "Write to Al."),
        Message("assistant", "", (Call("send", '{"to": "Al"}'),)),
        Message("tool", "Sent."),
    ),
    TOOLS,
)
# The plain form of its parts.
LISTED = "You can call these tools: send(to, body)\nsend: Sends a letter."
CALLED = '<tool_call>{"name": "send", "arguments": {"to": "Al"}}</tool_call>'
RESULT = "<tool_response>\nSent.\n</tool_response>"

SHOWS_TOOLS = "{% for t in tools or [] %}[{{ t.function|tojson }}]{% endfor %}"
SHOWS_CALLS = (
    "{% for c in m.tool_calls %}{{ c.function.name }}"
    "{% for key, value in c.function.arguments.items() %} {{ key }}={{ value }}{% endfor %}"
    "{% endfor %}"
)
AGENT_TEMPLATE = chatml(before=SHOWS_TOOLS, each=SHOWS_CALLS)
