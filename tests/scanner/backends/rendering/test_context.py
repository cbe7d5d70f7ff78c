import datetime
import json

from convert.model import Message
from scanner.backends.rendering.renderer import Renderer
from scanner.records.conversation import Conversation, Tool, lone
from tests.support.conversations import AGENT, AGENT_TEMPLATE, SCHEMA, TOOLS
from tests.support.templates import chatml

CONTEXT = Conversation((Message("system", "Be an agent."),), (Tool("shell", "Runs it.", SCHEMA),))
CHAT = Conversation(tuple(map(Message, ("user", "assistant", "user"), ("One", "Two", "Three"))))


def prompts(template, context, *conversations):
    with Renderer(template, "", "", datetime.date(2026, 1, 1), lambda: None, (), context) as made:
        return made.prompts(conversations)


def test_a_request_keeps_its_turns_and_calls_but_not_its_tools():
    (text,) = prompts(AGENT_TEMPLATE, CONTEXT, AGENT)
    assert "system\nBe an agent.<|im_end|>" in text and "user\nBe kind.\n\nWrite to Al." in text
    assert "to=Al" in text and "Runs it." in text and TOOLS[0].description not in text


def test_a_template_that_moves_the_tools_to_the_last_turn_still_shares_them():
    moving = (
        "{% for m in messages %}{% if loop.last and tools %}{{ tools|tojson }}{% endif %}"
        "[{{ m.role }}]{{ m.content }}{% endfor %}"
    )
    first, chat = prompts(moving, CONTEXT, lone("One"), CHAT)
    assert chat == first.replace("One", "One\n\nTwo\n\nThree")


def test_large_tools_do_not_count_as_what_the_template_adds():
    schema = json.dumps({"properties": {f"field{n}": {"type": "string"} for n in range(100)}})
    tools = tuple(Tool(f"tool{n}", "Does it.", schema) for n in range(60))
    indenting = chatml(before="{{ tools|tojson(indent=4) }}")
    (text,) = prompts(indenting, Conversation((), tools), lone("Hi"))
    assert len(text) > 300_000
