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
        context, request, remarks = read_context(tmp_path / name)
        assert "not shown" not in " ".join(remarks)
        return context, request

    return read_as


@pytest.mark.parametrize("name", ["c.json", "c.JSON", "c.txt", "c"])
def test_a_request_is_read_up_to_its_last_finished_reply(read, name):
    saved = "\ufeff" + json.dumps(REQUEST, indent=1).replace("\n", "\r\n")
    assert read(name, saved) == (Conversation(KEPT, TOOLS), "Again.")
    assert read(name, MESSAGES) == (Conversation(KEPT), "Again.")
    assert read(name, f"```json\n{json.dumps(MESSAGES)}\n```\n") == (Conversation(KEPT), "Again.")


def test_the_context_of_a_report_reads_back(read):
    context = Conversation(KEPT, TOOLS)
    assert read("context.json", msgspec.json.encode(context)) == (context, "Do both.")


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
    assert read("c.md", saved) == (Conversation((Message("system", text),)), None)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.txt", " \n", "is empty"),
        ("c.txt", "Be kind.".encode("utf-16-le"), "not UTF-8"),
        ("c.json", "Be kind.", "not the JSON expected"),
        ("c.txt", json.dumps(REQUEST)[:-9], "not the JSON expected"),
        ("c.json", '[{"role": "system", "content": "\\ud800"}]', "not the JSON expected"),
        ("c.json", {"prompt": "Hi"}, "not a chat request.*no messages"),
        ("c.json", ["Hi"], "not a chat request"),
        ("c.json", [turn("robot", "Hi")], "unknown role 'robot' in message 1"),
        ("c.json", [turn("user", "Hi")], "no system prompt, no tools"),
        ("c.json", [turn("user", [{"type": "image_url"}])], "an image .* message 1"),
        ("c.json", {"messages": [], "tools": [{"type": "function"}]}, "name for tool 1"),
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
    context, _, [unused] = read_context(path)
    assert [m.content for m in context.messages] == ["Build things.", "Be brief.", "It is Monday."]
    assert len(context.tools) == 2 and unused.endswith("documents, reasoning_content.")


@pytest.mark.parametrize(
    "text",
    [
        f"[DEBUG] POST with body {json.dumps(REQUEST, indent=2)[:-40]}... <cut>",
        repr(REQUEST),
        "messages:\n- role: system\n  content: Be kind.",
        "[Message(role='system', content='Be kind.')]",
    ],
    ids=["cut", "python", "yaml", "objects"],
)
def test_a_logged_request_is_never_taken_for_prose(tmp_path, text):
    (path := tmp_path / "agent.log").write_text(text)
    with pytest.raises(UserError, match="logged request"):
        read_context(path)


def test_a_prompt_that_speaks_of_roles_and_lists_tools_is_prose(tmp_path):
    text = 'Your role: assistant to the mayor. Tools: [{"name": "a", "parameters": {"input": 1}}]'
    (path := tmp_path / "prompt.txt").write_text(text)
    assert read_context(path).context.text.strip() == text


SYSTEM = "You build the Larch project."
PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
RUN = {"name": "run", "description": "Runs it."}
LS = {"command": "ls"}
LOGGED = Conversation(
    (
        Message("system", SYSTEM),
        Message("user", "List them."),
        Message("assistant", "Looking.", (Call("run", json.dumps(LS)),)),
        Message("tool", "notes.txt"),
        Message("assistant", "One file."),
    ),
    (Tool("run", "Runs it.", json.dumps(PARAMETERS)),),
)


def text(said, kind="text"):
    return {"type": kind, "text": said}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


CHAT = {
    "model": "m",
    "messages": [
        turn("system", SYSTEM),
        turn("user", "List them."),
        turn(
            "assistant",
            "Looking.",
            tool_calls=[{"id": "c", "function": {"name": "run", "arguments": json.dumps(LS)}}],
        ),
        turn("tool", "notes.txt", tool_call_id="c"),
        turn("assistant", "One file."),
        turn("user", "Fix it."),
    ],
    "tools": [{"type": "function", "function": RUN | {"parameters": PARAMETERS}}],
}
ITEMS = [
    turn("user", [text("List them.", "input_text")], type="message"),
    {"type": "reasoning", "summary": [], "encrypted_content": "x"},
    turn("assistant", [text("Looking.", "output_text")], type="message"),
    {"type": "function_call", "call_id": "c", "name": "run", "arguments": json.dumps(LS)},
    {"type": "function_call_output", "call_id": "c", "output": "notes.txt"},
    turn("assistant", [text("One file.", "output_text")], type="message"),
    turn("user", "Fix it."),
]
FLAT = [{"type": "function", "parameters": PARAMETERS, **RUN}]
USE = {"type": "tool_use", "id": "c", "name": "run", "input": LS}
BLOCKS = [
    turn("user", "List them."),
    turn("assistant", [{"type": "thinking", "thinking": "Hm."}, text("Looking."), USE]),
    turn("user", [{"type": "tool_result", "tool_use_id": "c", "content": [text("notes.txt")]}]),
    turn("assistant", [text("One file.")]),
    turn("user", [text("Fix it.") | {"cache_control": {"type": "ephemeral"}}]),
]
MCP = {"tools": [RUN | {"inputSchema": PARAMETERS}]}
TITLE = {"model": "m", "messages": [turn("system", "Give a title."), turn("user", "?")]}
SHAPES = {
    "chat": CHAT,
    "responses": {"model": "m", "instructions": SYSTEM, "input": ITEMS, "tools": FLAT},
    "anthropic": {
        "system": [text(SYSTEM)],
        "messages": BLOCKS,
        "tools": [RUN | {"input_schema": PARAMETERS}],
        "thinking": {"type": "enabled"},
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [
            {"role": "user", "parts": [{"text": "List them."}]},
            {
                "role": "model",
                "parts": [{"text": "Looking."}, {"functionCall": {"name": "run", "args": LS}}],
            },
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "run", "response": {"text": "notes.txt"}}}],
            },
            {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "One file."}]},
            {"role": "user", "parts": [{"text": "Fix it."}]},
        ],
        "tools": [{"functionDeclarations": [RUN | {"parameters": PARAMETERS}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
    },
    "bedrock": {
        "system": [{"text": SYSTEM}],
        "messages": [
            turn("user", [{"text": "List them."}]),
            turn(
                "assistant",
                [{"text": "Looking."}, {"toolUse": {"toolUseId": "c", "name": "run", "input": LS}}],
            ),
            turn("user", [{"toolResult": {"toolUseId": "c", "content": [{"text": "notes.txt"}]}}]),
            turn("assistant", [{"text": "One file."}]),
            turn("user", [{"text": "Fix it."}]),
        ],
        "toolConfig": {"tools": [{"toolSpec": RUN | {"inputSchema": {"json": PARAMETERS}}}]},
    },
    "requests to a line": lines(CHAT | {"messages": CHAT["messages"][:2]}, CHAT, TITLE),
    "wrapped": lines(
        {"at": 1, "request": {"body": json.dumps(CHAT)}, "response": turn("ai", "Ok.")}, {}
    ),
    "turns to a line": lines(
        turn("system", SYSTEM), *({"type": t["role"], "message": t} for t in BLOCKS), MCP
    ),
    "items to a line": lines(
        {"type": "session", "payload": {"instructions": SYSTEM, "tools": FLAT}},
        *({"type": "item", "payload": item} for item in ITEMS),
    ),
    "tools among the options": {"messages": CHAT["messages"], "extra": {"params": {"tools": FLAT}}},
    "tools by name": {"prompt": CHAT["messages"], "tools": {"run": MCP["tools"][0]}},
    "a session that read a request": lines(
        turn("system", SYSTEM),
        *({"message": t, "toolUseResult": {"file": json.dumps(TITLE)}} for t in BLOCKS),
        {"type": "system", "subtype": "notice", "content": "Conversation compacted"},
        {"message": turn("user", "<local-stdout>Goodbye!</local-stdout>")},
        MCP,
    ),
    "server log": f"[12:00] Started\n[12:01] POST with body {json.dumps(CHAT, indent=2)}\nDone\n",
}


@pytest.mark.parametrize("name", ["agent.json", "agent.jsonl", "agent.log", "agent.txt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_conversation_reads_the_same_however_it_was_logged(read, shape, name):
    assert read(name, SHAPES[shape]) == (LOGGED, "Fix it.")


@pytest.mark.parametrize("listed", [MCP, MCP["tools"], {"jsonrpc": "2.0", "id": 1, "result": MCP}])
def test_an_mcp_list_of_tools_is_a_context(read, listed):
    assert read("tools.txt", listed) == (Conversation((), LOGGED.tools), None)


def test_a_system_prompt_that_quotes_a_request_is_not_cut_down_to_it(read):
    prompt = "You answer questions on our API, at length. " * 30 + f"\n{json.dumps(TITLE)}"
    with pytest.raises(UserError, match="If all of it is your system prompt"):
        read("prompt.txt", prompt)


def test_a_long_last_request_keeps_its_end(read):
    _, request = read("c.json", [turn("system", SYSTEM), turn("user", "Note. " * 999 + "Fix it.")])
    assert len(request) == 1000 and request.endswith("Fix it.")


def test_a_session_that_lists_no_tools_is_offered_those_that_it_called(read):
    context, _ = read("session.jsonl", lines(*BLOCKS))
    [tool] = context.tools
    assert (tool.name, [*json.loads(tool.parameters)["properties"]]) == ("run", ["command"])


def test_tools_beside_turns_of_an_unknown_shape_are_not_taken_for_the_whole(read):
    events = [{"source": "agent", "args": {"content": SYSTEM, "tools": FLAT}}]
    with pytest.raises(UserError, match="no messages in a known shape"):
        read("events.json", events)
