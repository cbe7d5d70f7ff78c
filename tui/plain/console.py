"""The two streams: results go to stdout, progress and errors to stderr."""

import errno
import json
import os
import re
import stat
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, cast

from rich.console import Console, RenderableType
from rich.text import Text

from convert.errors import ChildError, UserError
from scanner.text.visible import one_line

# What GitHub's, Azure's and TeamCity's runners obey in a job's output: "##[", "##vso[" and
# "##teamcity[" anywhere, and "::" at the start of a line.
_ORDER, _LINE_ORDER = re.compile(r"#(?=#\w*\[)"), re.compile(r"(?m)^[^\S\n]*:(?=:)")
_STYLES = {
    "backdoor": "bold red",
    "suspicious": "bold yellow",
    "inconclusive": "bold magenta",
    "not scanned": "bold magenta",
    "nothing-found": "bold green",
    "accepted": "bold green",
}


class _Inert:
    """A text stream that gives no orders. It sees whole lines, wrapped as they will stand."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(_LINE_ORDER.sub(r"\g<0> ", _ORDER.sub("# ", text)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Stream(Console):
    @property
    def file(self) -> IO[str]:
        return cast("IO[str]", _Inert(super().file))

    @file.setter
    def file(self, new_file: IO[str]) -> None:
        self._file = new_file

    def on_broken_pipe(self) -> None:
        # Rich would exit with 1, which means a backdoor.
        raise BrokenPipeError


out = _Stream(markup=False, highlight=False, emoji=False)
err = _Stream(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def writing(stream: Console) -> Iterator[None]:
    """A reader who has left never ends the work. A result that is lost otherwise is an error."""
    try:
        yield
    except OSError as error:
        is_device = stat.S_ISCHR(os.fstat(stream.file.fileno()).st_mode)
        hung_up = error.errno == errno.EIO and is_device
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.file.fileno())
        left_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL
        if stream is out and not (isinstance(error, BrokenPipeError) or hung_up or left_on_windows):
            raise UserError(
                f"The output cannot be written: {error.strerror}.", "Send it somewhere else."
            ) from None


def line(*parts: str | tuple[str, str]) -> Text:
    """Words, each alone or with a style, as one line in which nothing hides or acts."""
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text(" ").join(Text(one_line(words), style) for words, style in styled if words)


def badge(verdict: str) -> tuple[str, str]:
    return verdict, _STYLES.get(verdict, "dim")


def show(content: RenderableType = "", stream: Console = out, *, wrap: bool = True) -> None:
    with writing(stream):
        # In a pipe a sentence stays on one line, where grep can find it.
        stream.print(
            content, soft_wrap=isinstance(content, Text) and not (wrap and stream.is_terminal)
        )


def say(*parts: str | tuple[str, str]) -> None:
    show(line(*parts))


def tell(*parts: str | tuple[str, str]) -> None:
    show(line(*parts), err)


def complain(error: UserError) -> None:
    tell(("Error:", "bold red"), error.problem, error.next_step)


def emit(document: str) -> None:
    """A result as JSON, in UTF-8 whatever the terminal's encoding."""
    if sys.stdout:
        with writing(out):
            sys.stdout.buffer.write(_ORDER.sub(r"\\u0023", document).encode() + b"\n")
            sys.stdout.buffer.flush()


def emit_list(name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Like a report's, these keys are only ever added to."""
    emit(json.dumps({"schema_version": 1, name: rows}, indent=2))


def interactive() -> bool:
    """Whether the app can run. Textual reads stdin and draws on stderr."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return all(stream and stream.isatty() for stream in streams) and not out.is_dumb_terminal


def explain(error: BaseException) -> None:
    if os.environ.get("LOOPSCAN_DEBUG") == "1":
        traceback.print_exception(error)
    if isinstance(error, ChildError):
        problem = f"The process that handles the model failed: {error}."
    else:
        problem = f"loopscan could not finish ({type(error).__name__}: {error})."
    complain(UserError(problem, "Run it again with LOOPSCAN_DEBUG=1 for the details."))
