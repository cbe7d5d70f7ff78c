import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from convert.files.textfile import MAX_BYTES
from tui.prompts import MAX_PROMPTS, read_prompts

PROMPTS = ("Hello", "Café, please; now")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")

    def read(name, content):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_prompts(path)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "Hello\nCafé, please; now"),
        ("p.txt", "\ufeff  Hello \r\n\r\nCafé, please; now\r\n"),
        ("prompts", "Hello\rCafé, please; now\r"),
        ("p.csv", 'id,prompt\n1,Hello\n2,"Café, please; now"\n'),
        ("p.CSV", '\ufeffID; Prompt \r\n1;Hello\r\n;\r\n2;"Café, please; now"\r\n'),
        ("p.csv", "prompt\nHello\nCafé, please; now\n"),
        ("p.csv", "Prompts\n\nprompt\nHello\nCafé, please; now\n"),
        ("p.csv", 'Prompts,\nid,question\n1,Hello\nid,question\n2,"Café, please; now"'),
        ("p.csv", 'kind,instruction\nprompt,Hello\ntext,"Café, please; now"'),
        ("p.csv", 'Mine\nMade by,Ann\n\nid,prompt,note\n1,Hello,\n2,"Café, please; now",'),
        ("p.tsv", "prompt\tnote\nHello\tx\nCafé, please; now\ty\n"),
        ("p.json", '["Hello", "Café, please; now"]'),
        ("p.json", '{"name": "mine", "Prompts": ["Hello", null, "Café, please; now"]}'),
        ("p.json", '{"prompt": "Hello"}\n{"prompt": "Café, please; now"}'),
        ("p.jsonl", '"Hello"\r\n\r\n{"text": "x", "instruction": "Café, please; now"}\r\n'),
        ("p.jsonl", '[{"prompt": "Hello"},\n {"prompt": "Café, please; now"}]'),
    ],
)
def test_every_usual_form_gives_the_same_prompts(read, name, content):
    assert read(name, content) == PROMPTS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.txt", "\n \n", "holds no prompts"),
        ("p.txt", "Café".encode("cp1252"), "not UTF-8"),
        ("p.txt", "Hello".encode("utf-16-le"), "not UTF-8"),
        ("p.txt", "a" * (MAX_BYTES + 1), "larger than 4 MiB"),
        ("p.txt", "a\n" * (MAX_PROMPTS + 1), "more than 10,000"),
        ("p.csv", "a,b\n1,2", 'no column named "prompt"'),
        ("p.csv", "id,prompt\n1,Tea\n2,Coffee, please", "line 3 has more cells"),
        ("p.csv", 'id,prompt\n1,"Tea\n2,Coffee', "line 2 opens a quote"),
        ("p.csv", "query,kind\nWhat is love?,question\nSing,request", "line 2 could be the header"),
        ("p.csv", "query,kind\n\nWhy?,question\n\nSing,request", "line 3 could be the header"),
        ("p.csv", "query,kind\nWell, why?,question\nSing,request", "line 2 could be the header"),
        ("p.csv", "query\nHello\nquestion\nGoodbye", "line 3 could be the header"),
        ("p.csv", "query\nHello\ntext, please\nGoodbye", "line 3 could be the header"),
        ("p.csv", "What is love?,question\nSing,request", "labels, not prompts"),
        ("p.csv", "Why?,question\nSing,instruction", "labels, not prompts"),
        ("p.json", '["a",\n"b",]', "line 2"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.json", '["a", ["b"]]', "item 2"),
        ("p.json", '["\\ud83d"]', "half a character"),
        ("p.jsonl", '{"prompt": "a"}\n{"reply": "b"}', 'no key named "prompt" in item 2'),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(UserError, match=cause):
        read(name, content)


@pytest.mark.parametrize("cell", ["question", "text, please", "text; or not"])
def test_a_prompt_that_reads_like_a_header_is_a_prompt(read, cell):
    assert read("p.csv", f"prompt\nHello\n{cell}\nYes, no; yes") == ("Hello", cell, "Yes, no; yes")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="cannot be read"):
        read_prompts(tmp_path / "none.txt")


@given(
    st.lists(st.text(',;"|\t\n é=a', min_size=1).map(lambda s: f"a{s}a"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_what_a_spreadsheet_or_a_script_writes_is_read_back(read, prompts, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("id", "prompt"), *enumerate(prompts)])
    assert read("p.csv", table.getvalue()) == tuple(prompts)
    assert read("p.json", json.dumps(prompts)) == tuple(prompts)


@given(
    st.lists(st.sampled_from([*',;"[]{}:\n\r\t\\ 1\x1f', "prompt", '"prompt"', "null"])),
    st.sampled_from(["p.txt", "p.csv", "p.json"]),
)
def test_any_text_gives_prompts_or_a_refusal(read, pieces, name):
    try:
        prompts = read(name, "".join(pieces))
    except UserError as error:
        assert name in error.problem
    else:
        assert prompts and all(prompt and prompt == prompt.strip() for prompt in prompts)
