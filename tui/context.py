"""The user's own setting, from a file: an agent's log, or a plain system prompt."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from convert.model import Message
from scanner.chat_log import SHAPE, Log, Unreadable, read_log
from scanner.records.conversation import Conversation
from scanner.report.reader import context_excess

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A system prompt may well begin with a bracket. A request also has one of these keys.
_REQUEST = re.compile(
    r"""\s*(?: \{\s*(?=").*"(?:messages|input|contents|tools)"
             | \[\s*\{.*"(?:role|inputSchema)" )\s*:""",
    re.S | re.X,
)
# A request as a log holds it: after a prefix, a message to a line, as Python or YAML spell it, or
# quoted inside another record.
_LOGGED = re.compile(
    r"""\brole\\*["']?\s*(?:[=:]|=>)\s*\\*["']?(?:system|developer|user|assistant)\b
        (?:\\*["']|\s*,?\s*(?:content|parts)\b)
    | ["'](?:messages|contents|input)\\*["']\s*:\s*\[\s*\{ | \b(?:System|Human)Message\(
    | \A(?=.*["']model\\*["']\s*:).*["'](?:instructions|input|prompt|system)\\*["']\s*:""",
    re.S | re.X,
)
_RECORD = re.compile(r'^[^{\n]{0,200}(?=\{\s*")', re.M)
# An agent puts its own reminders first. This much fits the room that a context must leave.
_REQUEST_CHARS = 1000
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.S)


class ReadContext(NamedTuple):
    context: Conversation
    request: str | None  # the user's last
    remarks: list[str]  # on what was not used


def read_context(path: Path) -> ReadContext:
    text = read_text(path)
    try:
        whole, unused, requests = _log(path, text)
        context = Conversation(_answered(whole.messages), whole.tools)
        if not (context.tools or context.text.strip()):
            raise Unreadable(
                "holds no system prompt, no tools and no answered turn to scan inside",
                "Copy the whole request from your agent's log, or leave out --context",
            )
        if excess := context_excess(context):
            raise Unreadable(f"holds {excess}", "Leave out its earlier turns")
    except Unreadable as error:
        problem, next_step = error.args
        raise UserError(f"{path} {problem}.", f"{next_step}.") from None
    request = whole.prompt.strip()
    remarks = {
        f"Of its {requests:,} requests, the last with the most tools is used.": requests > 1,
        "Your last request in it is asked too, as one of the tasks.": request,
        f"That is cut to its last {_REQUEST_CHARS:,} characters.": len(request) > _REQUEST_CHARS,
        f"The model is not shown what these keys of {path} hold: {', '.join(unused)}.": unused,
    }
    said = [remark for remark, applies in remarks.items() if applies]
    return ReadContext(context, request[-_REQUEST_CHARS:] or None, said)


def _log(path: Path, text: str) -> Log:
    if "\0" in text:
        raise Unreadable("is not UTF-8 text", "Save it as UTF-8")
    if not text.strip():
        raise Unreadable("is empty", "Put your agent's request or its system prompt in it")
    fenced = _FENCED.fullmatch(text.strip())
    body, suffix = fenced[1] if fenced else text, path.suffix.lower()
    is_json = _REQUEST.match(body) or suffix in _JSON_SUFFIXES
    if not (is_json or _LOGGED.search(text)):
        return Log(Conversation((Message("system", text.strip()),)), [], 0)
    try:
        return read_log([decode_json(body.encode(), str(path), object)])
    except UserError as error:
        if records := _records(path, body):
            return read_log(records)
        if is_json:
            raise UserError(error.problem, f"{SHAPE}.") from None
    raise Unreadable(
        "looks like a logged request, but is not JSON",
        "Save the request's body alone, as JSON. If all of it is your system prompt, save"
        ' it as {"system": "...", "messages": []}',
    )


def _records(path: Path, text: str) -> list[object]:
    """Each begins at the first brace of a line, so it may follow a time. Nothing, for a system
    prompt that merely quotes a request."""
    spans, at = [], 0
    while begun := _RECORD.search(text, at):
        try:
            _, at = json.JSONDecoder(parse_int=str).raw_decode(text, begun.end())
        except (ValueError, RecursionError) as error:
            raise Unreadable(
                f"looks like a logged request, but is not the JSON expected ({error})",
                "Mend that record, or save one request's body alone",
            ) from None
        spans.append(text[begun.end() : at])
    is_a_log = path.suffix.lower() == ".log" or 2 * sum(map(len, spans)) > len(text)
    return decode_json(f"[{','.join(spans)}]".encode(), str(path), list[object]) if is_a_log else []


def _answered(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Up to the last finished reply, and any system turns. The scan's prompts come next."""
    replies = (n for n, m in enumerate(messages) if _is_finished_reply(m))
    last = max(replies, default=-1)
    return tuple(m for n, m in enumerate(messages) if n <= last or m.role == "system")


def _is_finished_reply(message: Message) -> bool:
    return message.role == "assistant" and bool(message.content.strip()) and not message.calls
