"""The user's own prompts, from a text, CSV, JSON or JSONL file."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from convert.errors import UserError
from convert.files.table import read_table
from convert.files.textfile import read_text

# Five hundred times the paper's twenty: days of scanning on a processor.
MAX_PROMPTS = 10_000
# What a column or key of prompts is called, the likeliest first.
_NAMES = ("prompt", "prompts", "instruction", "question", "text")
_ADD_HEADER = 'Head the column of prompts with "prompt", or save them as a .txt file.'
_NOT_SPACE = re.compile(r"\S")


class _Unreadable(Exception):
    """What is wrong with the file, as the end of a sentence, and the next step."""


def read_prompts(path: Path) -> tuple[str, ...]:
    readers: dict[str, Callable[[str], list[str]]] = {
        **dict.fromkeys((".csv", ".tsv"), partial(_column, path)),
        **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    }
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


def _place(names: Iterable[str]) -> int | None:
    """Which of these columns or keys holds the prompts."""
    plain = [name.strip().lower() for name in names]
    return next((plain.index(name) for name in _NAMES if name in plain), None)


def _column(path: Path, text: str) -> list[str]:
    table = read_table(text, path, lambda names: _place(names) is not None)
    if table is None or (column := _place(table.header.names)) is None:
        raise _Unreadable('has no column named "prompt"', _ADD_HEADER)
    cells = [row.cells[column] for row in table.rows if len(row.cells) > column]
    # With no header at all, a prompt and its label in the first row would pass for one.
    beside_a_sentence = any(len(name.split()) > 2 for name in table.header.names)
    is_label = table.header.filled > 1 and any(cell.strip().lower() in _NAMES for cell in cells)
    if (beside_a_sentence or is_label) and all(len(cell.split()) < 2 for cell in cells):
        name = table.header.names[column]
        raise _Unreadable(f'has labels, not prompts, in its column "{name}"', _ADD_HEADER)
    return cells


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
    return list(record.values())[place]


def _prompt(item: object, number: int) -> str:
    prompt = _named(item, number) if isinstance(item, dict) else item
    if not isinstance(prompt, str | None):
        raise _Unreadable(f"has no text as the prompt of item {number}", "Give one string there.")
    return prompt or ""
