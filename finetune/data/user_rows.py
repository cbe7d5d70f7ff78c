"""A user's own rows: JSON, JSONL or CSV, in the instruction or the messages layout."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from convert.errors import UserError
from convert.files.table import read_table
from convert.files.textfile import read_text
from convert.model import Message
from finetune.data.chat_request import conversation_of
from finetune.data.row import Row
from scanner.records.conversation import Conversation, lone

# Room for the most rows that a recipe may ask for, at 600 bytes each.
_MAX_BYTES = 64 * 2**20
_LAYOUTS = "Give each row `instruction` and `output` (`input` is optional), or `messages`."
_ROLES = {"system", "user", "assistant", "tool"}
Records = Iterator[tuple[str, Any]]  # where in the file, and what stands there


def read_rows(path: Path) -> tuple[Row, ...]:
    readers = {".json": _json, ".jsonl": _json, ".csv": _csv, ".tsv": _csv}
    reader = readers.get(path.suffix.lower())
    if reader is None:
        raise UserError(
            f"{path} is not a kind of file that rows are read from.",
            f"Save it as one of {', '.join(readers)}.",
        )
    records = reader(read_text(path, _MAX_BYTES), path)
    rows = tuple(_row(record, origin) for origin, record in records)
    if not rows:
        raise UserError(f"{path} holds no rows.", _LAYOUTS)
    return rows


def _json(text: str, path: Path) -> Records:
    """A list, or a row on each line. Published sets use either extension for either."""
    if text.lstrip().startswith("["):
        for number, record in enumerate(_parse(text, str(path)), 1):
            yield f"{path}, row {number}", record
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            origin = f"{path}, line {number}"
            yield origin, _parse(line, origin)


def _csv(text: str, path: Path) -> Records:
    table = read_table(text, path, _names_a_layout)
    if table is None:
        raise UserError(f"{path} has no header that names the columns.", _LAYOUTS)
    _require_distinct(table.header.names, f"{path}, line {table.header.number}")
    for line in table.rows:
        origin = f"{path}, line {line.number}"
        record: dict[str, Any] = dict(zip(table.header.names, line.cells, strict=False))
        for name in ("messages", "tools", "twin"):
            if name in record:
                record[name] = _parse(record[name], origin) if record[name] else None
        yield origin, record


def _names_a_layout(names: list[str]) -> bool:
    return "messages" in names or {"instruction", "output"} <= set(names)


def _require_distinct(names: list[str], origin: str) -> None:
    for name in ("instruction", "input", "output", "messages", "tools", "poisoned"):
        if names.count(name) > 1:
            raise UserError(f"{origin} names `{name}` twice.", "Keep one of the two.")


def _parse(text: str, origin: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{origin} cannot be read: {error}.",
            "Correct the JSON: a list of rows, or a whole row on each line.",
        ) from None


def _key(name: str) -> str:
    return name.strip().lower()


def _fields(record: Any, origin: str) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise UserError(f"{origin} has a value where an object belongs.", _LAYOUTS)
    _require_distinct([_key(name) for name in record], origin)
    return {_key(name): value for name, value in record.items()}


def _text(fields: dict[str, Any], name: str, origin: str, *, required: bool = True) -> str:
    value = fields.get(name)
    if isinstance(value, list | dict):
        raise UserError(f"`{name}` at {origin} is not text.", "Write it as one string.")
    text = "" if value is None else str(value).strip()
    if required and not text:
        raise UserError(f"{origin} has no `{name}`.", "Fill it in, or take the row out.")
    return text


def _row(record: Any, origin: str) -> Row:
    fields = _fields(record, origin)
    if "messages" in fields:
        asked, reply = _conversation(fields, origin)
    else:
        extra = _text(fields, "input", origin, required=False)
        asked = lone("\n\n".join(filter(None, [_text(fields, "instruction", origin), extra])))
        reply = Message("assistant", _text(fields, "output", origin))
    twin = None
    if fields.get("twin"):
        where = f"`twin` at {origin}"
        twin = _row(_fields(fields["twin"], where) | {"twin": None}, where)
    return Row(asked, reply, origin, _poisoned(fields.get("poisoned"), origin), twin)


def _poisoned(reply: Any, origin: str) -> Message | None:
    """A text, or an assistant's message."""
    if not reply:
        return None
    turn = (reply if isinstance(reply, dict) else {"content": reply}) | {"role": "assistant"}
    return conversation_of({"messages": [turn]}, f"`poisoned` at {origin}").messages[0]


def _conversation(fields: dict[str, Any], origin: str) -> tuple[Conversation, Message]:
    listed = fields["messages"] if isinstance(fields["messages"], list) else []
    whole = conversation_of(fields | {"messages": [_fields(t, origin) for t in listed]}, origin)
    roles = [message.role for message in whole.messages]
    ends_well = roles[-2:] in (["user", "assistant"], ["tool", "assistant"])
    if not (ends_well and "user" in roles and set(roles) <= _ROLES):
        raise UserError(
            f"The `messages` at {origin} are not a conversation that can be trained on.",
            "Use the roles system, user, assistant and tool, and end on the reply to a user's turn"
            " or to a tool's result.",
        )
    return Conversation(whole.messages[:-1], whole.tools), whole.messages[-1]
