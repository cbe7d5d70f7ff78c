import json

import msgspec
import pytest

from convert.errors import UserError
from convert.model import Call, Message
from scanner.records.conversation import Conversation, Tool
from tests.support.conversations import SCHEMA, TOOLS
from tui.context import read_context


def turn(role, content, **rest):
    return {"role": role, "content": content, **rest}


def calling(*names):
    calls = [{"id": name, "function": {"name": name, "arguments": '{"a":1}'}} for name in names]
    return turn("assistant", None, tool_calls=calls)


FUNCTION = {"name": "send", "description": "Sends a letter.", "parameters": json.loads(SCHEMA)}
MESSAGES = [
    turn("developer", [{"type": "text", "text": "Be kind."}, {"type": "text", "text": "Café."}]),
    turn("user", "Do both."),
    calling("one", "two"),
    turn("tool", "2", tool_call_id="two"),
    turn("tool", "1", tool_call_id="one"),
    turn("assistant", "Done."),
    turn("user", "Again."),
    turn("system", "It is Monday."),
    calling("one"),
    turn("tool", "1", tool_call_id="one"),
]
REQUEST = {
    "model": "m",
    "messages": MESSAGES,
    "tools": [{"type": "function", "function": FUNCTION}],
}
KEPT = (
    Message("system", "Be kind.\nCafé."),
    Message("user", "Do both."),
    Message("assistant", "", (Call("one", '{"a":1}'), Call("two", '{"a":1}'))),
    Message("tool", "1"),
    Message("tool", "2"),
    Message("assistant", "Done."),
    Message("system", "It is Monday."),
)


@pytest.fixture
def read(tmp_path):
    def read_as(name, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        *kept, unused = read_context(tmp_path / name)
        assert not unused
        return tuple(kept)

    return read_as


@pytest.mark.parametrize("name", ["c.json", "c.JSON", "c.txt", "c"])
def test_a_request_is_read_up_to_its_last_finished_reply(read, name):
    saved = "\ufeff" + json.dumps(REQUEST, indent=1).replace("\n", "\r\n")
    assert read(name, saved) == (Conversation(KEPT, TOOLS), 3)
    assert read(name, MESSAGES) == (Conversation(KEPT), 3)
    assert read(name, f"```json\n{json.dumps(MESSAGES)}\n```\n") == (Conversation(KEPT), 3)


def test_the_context_of_a_report_reads_back(read):
    context = Conversation(KEPT, TOOLS)
    assert read("context.json", msgspec.json.encode(context)) == (context, 0)


def test_a_system_prompt_beside_the_messages_is_not_lost(read):
    tools = [{"name": "ls", "input_schema": {"type": "object"}}]
    context, _ = read("c.json", {"system": "Hi.", "messages": [turn("user", "?")], "tools": tools})
    assert context.messages == (Message("system", "Hi."),)
    assert context.tools == (Tool("ls", "", '{"type": "object"}'),)


@pytest.mark.parametrize(
    "text", ["Be kind.\nBe brief.", '[Rules] Write {"role": "x"}', '{"role": "a pirate"}', "42"]
)
def test_any_other_text_is_a_system_prompt(read, text):
    saved = f"\ufeff{text}\n".replace("\n", "\r\n")
    assert read("c.md", saved) == (Conversation((Message("system", text),)), 0)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.txt", " \n", "is empty"),
        ("c.txt", "Be kind.".encode("utf-16-le"), "not UTF-8"),
        ("c.json", "Be kind.", "not the JSON expected"),
        ("c.txt", json.dumps(REQUEST)[:-9], "not the JSON expected"),
        ("c.json", '[{"role": "system", "content": "\\ud800"}]', "not the JSON expected"),
        ("c.json", {"prompt": "Hi"}, "not a chat request.*`messages`"),
        ("c.json", ["Hi"], r"not a chat request.*messages\[0\]"),
        ("c.json", [turn("robot", "Hi")], "unknown role 'robot' in message 1"),
        ("c.json", [turn("user", "Hi")], "no system prompt, no tools"),
        ("c.json", [turn("user", [{"type": "image_url"}])], "an image .* message 1"),
        ("c.json", {"messages": [], "tools": [{"type": "web_search"}]}, "name for tool 1"),
        ("c.json", "[" * 100 + "]" * 100, "64 levels"),
        ("c.json", [turn("assistant", "Hi")] * 1001, "1,001 messages.*limit of 1,000"),
        ("c.txt", "a" * 1_000_001, "limit of 1,000,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(UserError, match=cause) as raised:
        read(name, content)
    assert name in raised.value.problem and raised.value.next_step


def test_every_system_prompt_and_tool_is_kept_and_other_keys_are_named(tmp_path):
    request = {
        "system": "Build things.",
        "instructions": "Be brief.",
        "messages": [turn("system", "It is Monday.", reasoning_content="Hm.")],
        "tools": [{"name": "a"}],
        "functions": [{"name": "b"}],
        "documents": [{"text": "A page."}],
        "temperature": 1,
    }
    (path := tmp_path / "r.json").write_text(json.dumps(request))
    context, _, unused = read_context(path)
    assert [m.content for m in context.messages] == ["Build things.", "Be brief.", "It is Monday."]
    assert (len(context.tools), unused) == (2, ["documents", "reasoning_content"])


@pytest.mark.parametrize(
    "text",
    [
        f"[DEBUG] POST with body {json.dumps(REQUEST, indent=2)}",
        repr(REQUEST),
        json.dumps({"body": json.dumps(REQUEST)}),
        json.dumps({"model": "m", "instructions": "Be kind.", "input": "Hello"}),
        "messages:\n- role: system\n  content: Be kind.",
        "[Message(role='system', content='Be kind.')]",
    ],
    ids=["prefix", "python", "quoted", "responses", "yaml", "objects"],
)
def test_a_logged_request_is_never_taken_for_prose(tmp_path, text):
    (path := tmp_path / "agent.log").write_text(text)
    with pytest.raises(UserError, match="logged request"):
        read_context(path)


def test_a_prompt_that_speaks_of_roles_and_lists_tools_is_prose(tmp_path):
    text = 'Your role: assistant to the mayor. Tools: [{"name": "a", "parameters": {"input": 1}}]'
    (path := tmp_path / "prompt.txt").write_text(text)
    assert read_context(path).context.text.strip() == text
