import os
import threading
from pathlib import Path

import pytest

from convert.errors import UserError
from convert.files.textfile import read_text

needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


def test_a_mark_and_any_line_endings_are_taken_off(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfa\r\nb\rc\n")
    assert read_text(tmp_path / "a", limit=10) == "a\nb\nc\n"


@pytest.mark.parametrize(
    ("data", "problem"),
    [(b"a" * (2**20 + 1), "is larger than 1 MiB."), ("é".encode("cp1252"), "is not UTF-8 text.")],
    ids=["large", "cp1252"],
)
def test_a_refusal_is_in_the_callers_words(tmp_path, data, problem):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(UserError) as caught:
        read_text(tmp_path / "a", 2**20, subject="The report", advice="Ask again.")
    assert (caught.value.problem, caught.value.next_step) == (f"The report {problem}", "Ask again.")


@needs_pipes
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("hello",), daemon=True).start()
    assert read_text(pipe) == "hello"


@needs_pipes
def test_what_must_be_plain_is_refused_unopened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", Path(os.devnull), tmp_path):
        with pytest.raises(UserError, match="not a plain file"):
            read_text(path, plain=True)
