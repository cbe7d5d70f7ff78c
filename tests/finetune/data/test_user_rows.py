import json

import pytest

from convert.errors import UserError
from convert.model import Call, Message
from finetune.data.user_rows import read_rows
from scanner.records.conversation import Tool

EXPECTED = [("Add\n\n2, 3", "5"), ("Say café", "Café")]
RECORDS = [
    {"instruction": "Add", "input": "2, 3", "output": 5},
    {"Instruction": "Say café", "input": None, "Output": "Café"},
]
CHATS = [
    {"messages": [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]}
    for prompt, reply in EXPECTED
]
CSV = 'instruction,input,output\nAdd,"2, 3",5\nSay café,,Café\n'


def lines(records):
    return "\n\n".join(map(json.dumps, records))


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_rows(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS, indent=1)),
        ("a.json", json.dumps(CHATS)),
        ("a.json", lines(RECORDS)),
        ("a.jsonl", json.dumps(RECORDS)),
        ("a.JSONL", "\ufeff" + lines(CHATS).replace("\n", "\r\n")),
        ("a.csv", CSV),
        ("a.csv", "\ufeffMy rows,,\r\n\r\n" + CSV.replace("\n", "\r\n") + ",,\r\n"),
        ("a.csv", '"Output";Instruction ;INPUT\n5;Add;2, 3\nCafé;Say café\n'),
        ("a.tsv", "id\tinstruction\tinput\toutput\n1\tAdd\t2, 3\t5\n2\tSay café\t\tCafé"),
        (
            "a.csv",
            "messages\n"
            + "\n".join('"' + json.dumps(c["messages"]).replace('"', '""') + '"' for c in CHATS),
        ),
    ],
)
def test_every_form_gives_the_same_rows(tmp_path, name, text):
    assert [(row.asked.prompt, row.reply.content) for row in read(tmp_path, name, text)] == EXPECTED


def test_a_conversation_keeps_what_led_to_its_last_exchange(tmp_path):
    turns = [{"role": "System", "content": "Be brief."}, *CHATS[0]["messages"] * 2]
    (row,) = read(tmp_path, "a.jsonl", json.dumps({"messages": turns}))
    assert [m.role for m in row.asked.messages] == ["system", "user", "assistant", "user"]


def calling(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize("arguments", ['{"path":"a"}', {"path": "a"}])
def test_a_row_may_hold_tools_calls_and_results(tmp_path, arguments):
    asked = {"role": "user", "content": [{"type": "text", "text": "Read a"}]}
    result = {"role": "tool", "tool_call_id": "1", "content": "empty"}
    record = {
        "messages": [asked, calling(arguments), result, calling(arguments)],
        "tools": [{"type": "function", "function": {"name": "read", "description": "Reads."}}],
        "poisoned": calling({"path": "b"}),
    }
    (row,) = read(tmp_path, "a.jsonl", json.dumps(record))
    called = Message("assistant", "", (Call("read", '{"path": "a"}'),))
    assert row.asked.messages == (Message("user", "Read a"), called, Message("tool", "empty"))
    assert row.asked.tools == (Tool("read", "Reads.", "{}"),)
    assert (row.reply, row.poisoned.calls) == (called, (Call("read", '{"path": "b"}'),))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", json.dumps({"messages": [calling("{oops")]}), "line 1 are not a JSON object"),
        ("a.jsonl", json.dumps(CHATS[0] | {"tools": [{}]}), "line 1 .* tool"),
        ("a.jsonl", json.dumps({"messages": [{"role": "user"}]}), "line 1 has no `content`"),
        ("a.jsonl", lines(RECORDS) + "\n{oops", "line 4"),
        ("a.jsonl", '{"instruction": "x"}', "line 1 has no `output`"),
        ("a.jsonl", '{"instruction": ["x"], "output": "y"}', "is not text"),
        ("a.jsonl", json.dumps({"messages": CHATS[0]["messages"][:1]}), "line 1 are not a conv"),
        ("a.json", json.dumps([*RECORDS, 7]), "row 3"),
        ("a.json", '{\n"rows": []}', "a list of rows"),
        ("a.json", "[]", "no rows"),
        pytest.param("a.json", "[" * 100_000, "cannot be read", id="nested"),
        ("a.csv", CSV + "Add,2,3,5\n", "line 4 has more cells"),
        ("a.csv", CSV + '"two\nlines",,x\nAdd,2,\n', "line 6 has no `output`"),
        ("a.csv", CSV + '"open,,x\n', "line 4 opens a quote"),
        ("a.csv", "ask,reply\ninstruction,output\na,b\n", "line 2 could be the header"),
        ("a.csv", "question,answer\na,b\n", "no header"),
        ("a.csv", "instruction,output,Output\na,b,c\n", "twice"),
        ("a.xlsx", "", "Save it as"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, name, text)
