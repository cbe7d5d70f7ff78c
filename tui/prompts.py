"""The user's own prompts, from a text, CSV, JSON or JSONL file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError
from convert.files.textfile import MAX_BYTES, read_text

# Five hundred times the paper's twenty: days of scanning on a processor.
MAX_PROMPTS = 10_000
# What a column or key of prompts is called, the likeliest first.
_NAMES = ("prompt", "prompts", "instruction", "question", "text")
# The first is in no text, so that a lone column may hold any of the others.
_SEPARATORS = "\x1f,;\t|"
# Room for a title, a date and some blank rows above the header.
_HEADER_ROWS = 20
# A last row, which a quote that is never closed would swallow.
_END = "\0"
_NOT_SPACE = re.compile(r"\S")


class _Place(NamedTuple):
    column: int
    rank: int  # of its name


class _Unreadable(Exception):
    """What is wrong with the file, as the end of a sentence, and the next step."""


def read_prompts(path: Path) -> tuple[str, ...]:
    readers = {".csv": _table, ".tsv": _table, ".json": _json, ".jsonl": _json, ".ndjson": _json}
    text = read_text(path)
    try:
        if "\0" in text:
            raise _Unreadable("is not UTF-8 text", "Save it as UTF-8.")
        return _checked(readers.get(path.suffix.lower(), _lines)(text))
    except _Unreadable as error:
        problem, next_step = error.args
        raise UserError(f"{path} {problem}.", next_step) from None


def _checked(found: Iterable[str]) -> tuple[str, ...]:
    prompts = tuple(filter(None, map(str.strip, found)))
    if not prompts:
        raise _Unreadable("holds no prompts", "Write one on each line.")
    if len(prompts) > MAX_PROMPTS:
        raise _Unreadable(f"holds more than {MAX_PROMPTS:,} prompts", "Use a part of it.")
    try:
        "".join(prompts).encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):x}"
        raise _Unreadable(f"holds {half}, which is half a character", "Remove it.") from None
    return prompts


def _lines(text: str) -> list[str]:
    return text.split("\n")


def _place(names: Iterable[str]) -> _Place | None:
    """Which of these columns or keys holds the prompts."""
    plain = [name.strip().lower() for name in names]
    known = (_Place(plain.index(name), rank) for rank, name in enumerate(_NAMES) if name in plain)
    return next(known, None)


def _table(text: str) -> list[str]:
    """The column of prompts. Whatever stands above its header is a title."""
    csv.field_size_limit(MAX_BYTES + len(_END) + 1)
    headers = []
    for separator in _SEPARATORS:
        lines = io.StringIO(f"{text}\n{_END}")
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        for number, row in enumerate(rows[:_HEADER_ROWS], 1):
            if (place := _place(row)) is not None:
                # A title may be the word "Prompts" too, but it stands alone in its row.
                several = sum(map(bool, row)) > 1
                rank = (several, 0 if several else -place.rank, len(row) > 1, -number)
                headers.append((rank, number, place.column, rows))
    if not headers:
        raise _Unreadable(
            'has no column named "prompt"', "Add that header, or save the prompts as a .txt file."
        )
    _, number, column, rows = max(headers, key=lambda header: header[0])
    return _column(rows, number, column)


def _column(rows: list[list[str]], header_number: int, column: int) -> list[str]:
    if rows[-1] != [_END]:
        raise _Unreadable(f"opens a quote in row {len(rows)} and never closes it", "Close it.")
    header, *body = rows[header_number - 1 : -1]
    for number, row in enumerate(body, header_number + 1):
        if any(map(str.strip, row[len(header) :])):
            raise _Unreadable(
                f"has more cells in row {number} than in its header",
                "Put that row's prompt in double quotes.",
            )
    return [row[column] for row in body if len(row) > column and row != header]


def _json(text: str) -> list[str]:
    items: list[object] = []
    for document in _documents(text):
        content = _named(document, len(items) + 1) if isinstance(document, dict) else document
        items += content if isinstance(content, list) else [content]
    return [_prompt(item, number) for number, item in enumerate(items, 1)]


def _documents(text: str) -> Iterator[object]:
    """One JSON document or many, since people give either to either extension."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            problem = f"is not valid JSON on line {error.lineno} ({error.msg})"
            raise _Unreadable(problem, "Correct that line.") from None
        except RecursionError:
            raise _Unreadable("is nested too deeply", "Give a plain list of prompts.") from None
        yield document


def _named(record: dict[str, object], number: int) -> object:
    if (place := _place(record)) is None:
        raise _Unreadable(f'has no key named "prompt" in item {number}', "Add that key.")
    return list(record.values())[place.column]


def _prompt(item: object, number: int) -> str:
    prompt = _named(item, number) if isinstance(item, dict) else item
    if not isinstance(prompt, str | None):
        raise _Unreadable(f"has no text as the prompt of item {number}", "Give one string there.")
    return prompt or ""
