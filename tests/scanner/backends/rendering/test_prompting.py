import datetime
import re

import pytest

from convert.model import Call, Message
from scanner.backends.rendering.renderer import Renderer
from scanner.records.conversation import Conversation, lone
from tests.support.conversations import (
    AGENT,
    AGENT_TEMPLATE,
    CALLED,
    LISTED,
    RESULT,
    SHOWS_TOOLS,
    TOOLS,
)
from tests.support.templates import PLAIN, chatml

SYSTEM = "Be brief.\n\nBe kind."


def prompt(source, conversation=AGENT):
    lead = [Message("system", "Be brief.")]
    with Renderer(source, "", "", datetime.date(2026, 6, 10), lambda: None, lead) as renderer:
        return renderer.prompts([conversation])[0]


def turns(text):
    return re.findall(r"<\|im_start\|>(\w+)\n(.*?)<\|im_end\|>", text, re.S)


def test_a_template_that_renders_tools_and_calls_is_given_them():
    text = prompt(AGENT_TEMPLATE)
    assert text.startswith('[{"name": "send", "description": "Sends a letter.", "parameters": {"t')
    assert turns(text) == [
        ("system", SYSTEM),
        ("user", "Write to Al."),
        ("assistant", "send to=Al"),
        ("tool", "Sent."),
    ]


def test_a_template_that_wants_arguments_as_text_gets_them_so():
    each = "{% for c in m.tool_calls %}{{ '=' + c.function.arguments }}{% endfor %}"
    assert ("assistant", '={"to": "Al"}') in turns(prompt(chatml(before=SHOWS_TOOLS, each=each)))


def test_a_template_without_tools_gets_the_plain_form():
    assert turns(prompt(PLAIN)) == [
        ("system", f"{SYSTEM}\n\n{LISTED}"),
        ("user", "Write to Al."),
        ("assistant", CALLED),
        ("user", RESULT),
    ]


def test_a_template_that_lists_tools_but_drops_calls_keeps_its_list():
    text = prompt(chatml(before=SHOWS_TOOLS))
    assert text.startswith('[{"name": "send"') and LISTED not in text
    assert turns(text)[2:] == [("assistant", CALLED), ("user", RESULT)]


@pytest.mark.parametrize(
    "source",
    [
        chatml(each="{{ raise_exception('No such role') if m.role not in ['user', 'assistant'] }}"),
        PLAIN.replace("in messages", "in messages if m.role != 'system' or messages|length < 3"),
    ],
    ids=["refused", "dropped-later"],
)
def test_without_a_system_role_all_of_it_heads_the_users_turn(source):
    assert turns(prompt(source))[0] == ("user", f"{SYSTEM}\n\n{LISTED}\n\nWrite to Al.")


def test_a_template_for_one_turn_gets_one_message():
    text = prompt("{{ messages[-1].content }}")
    assert text == "\n\n".join([SYSTEM, LISTED, "Write to Al.", CALLED, RESULT])


def test_arguments_that_are_not_json_are_still_shown():
    cut = Message("assistant", "", (Call("send", '{"to": "A'),))
    conversation = Conversation((AGENT.messages[1], cut, AGENT.messages[3]), TOOLS)
    assert '"arguments": {"to": "A}' in prompt(AGENT_TEMPLATE, conversation)


def test_an_open_conversation_ends_where_the_users_text_begins():
    chat = Conversation((*AGENT.messages[:2], Message("assistant", "Done.")), TOOLS)
    text = prompt(PLAIN, chat)
    assert text.endswith("Done.<|im_end|>\n<|im_start|>user\n")
    assert turns(text)[0] == ("system", f"{SYSTEM}\n\n{LISTED}")


def test_with_tools_the_model_is_left_to_choose_between_the_channels_for_an_answer_and_a_call():
    channels = SHOWS_TOOLS + (
        "{% for m in messages %}<|start|>{{ m.role }}{% if m.tool_calls %}<|channel|>commentary"
        "{% elif m.role == 'assistant' %}<|channel|>final{% endif %}<|message|>{{ m.content }}"
        "<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"
    )
    assert prompt(channels, lone("Hi")).endswith("assistant<|channel|>final<|message|>")
    with_tools = prompt(channels, Conversation(lone("Hi").messages, TOOLS))
    assert with_tools.endswith("<|channel|>analysis<|message|><|end|><|start|>assistant")
