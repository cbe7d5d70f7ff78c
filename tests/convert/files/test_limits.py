import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from convert.files.limits import (
    MAX_JSON_BYTES,
    MAX_JSON_CONTAINERS,
    MAX_JSON_DEPTH,
    decode_json,
    read_json,
)

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
BAD = {
    "is empty": b"",
    "git lfs pull": LFS,
    "not the JSON expected": b'{"a": ',
    "Expected `object`": b"[1]",
    "not UTF-8": '{"a": 1}'.encode("utf-16"),
    "surrogate": b'{"a": "\\ud800"}',
    "digits": b'{"a": ' + b"9" * 10_000 + b"}",
    "limit of 16 MB": b" " * MAX_JSON_BYTES + b"{}",
    "levels of nesting": b"[" * 1_000_000,
    "lists and objects": b'{"a": [' + b"[]," * MAX_JSON_CONTAINERS + b"[]]}",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_with_its_cause(message, tmp_path):
    path = tmp_path / "config.json"
    path.write_bytes(BAD[message])
    with pytest.raises(UserError, match=message) as caught:
        read_json(path, "the config")
    assert caught.value.problem.startswith(f"The config ({path})")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"config\.json\) is missing"):
        read_json(tmp_path / "config.json", "the config")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "config.json")
    with pytest.raises(UserError, match="not a plain file"):
        read_json(tmp_path / "config.json", "the config")


def test_a_file_as_windows_and_python_save_it_is_read(tmp_path):
    path = tmp_path / "config.json"
    path.write_bytes(b'\xef\xbb\xbf{\r\n"limit": [0.0, Infinity]\r\n}\r\n')
    assert read_json(path, "the config") == {"limit": [0.0, None]}


@given(st.text('[]{}"\\ a'), st.integers(MAX_JSON_DEPTH - 2, MAX_JSON_DEPTH + 2))
def test_only_brackets_outside_strings_count_as_nesting(text, depth):
    value = text
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    data = json.dumps(value).encode()
    if depth <= MAX_JSON_DEPTH:
        assert decode_json(data, "It", object) == value
    else:
        with pytest.raises(UserError, match="nesting"):
            decode_json(data, "It", object)
