"""The user's own setting, from a file: an agent's log, or a plain system prompt."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from convert.model import Message
from scanner.logs.records import Log, read_log
from scanner.logs.request import SHAPE, Unreadable
from scanner.records.conversation import Conversation
from scanner.report.reader import context_excess

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A system prompt may well begin with a bracket. A request also has one of these keys.
_REQUEST = re.compile(
    r"""\s*(?: \{\s*(?=").*"(?:messages|input|contents|tools|function)"
             | \[\s*\{.*"(?:role|inputSchema|input_schema|function)" )\s*:""",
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
_MOST_BROKEN = 20
_SAVE_IT = (
    "Save the request's body alone, as JSON. If all of it is your system prompt, save it as"
    ' {"system": "...", "messages": []}'
)
# An agent puts its own reminders first. This much fits the room that a context must leave.
_REQUEST_CHARS = 1000
# What an agent writes into the user's turns, such as <system-reminder>.
_OF_THE_AGENT = re.compile(r"<((?!user[-_])[a-z]+[-_][a-z_-]{1,40})>[^<]*</\1>")
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.S)


class ReadContext(NamedTuple):
    context: Conversation
    request: str | None  # the user's last
    remarks: list[str]  # on what was not used


def read_context(path: Path) -> ReadContext:
    text = read_text(path)
    try:
        whole, remarks = _log(path, text)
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
    typed = (_OF_THE_AGENT.sub("", m.content).strip() for m in whole.messages if m.role == "user")
    *_, request = "", *filter(None, typed)
    left_out = len(whole.messages) - len(context.messages)
    more = {
        f"The {left_out:,} messages after its last finished reply are left out.": left_out > 1,
        "Your last request in it is asked too, as one of the tasks.": request,
        f"That is cut to its last {_REQUEST_CHARS:,} characters.": len(request) > _REQUEST_CHARS,
        "The log has shortened some of its text.": "<Truncated in logs>" in context.text,
    }
    remarks += (remark for remark, applies in more.items() if applies)
    return ReadContext(context, request[-_REQUEST_CHARS:] or None, remarks)


def _log(path: Path, text: str) -> Log:
    if "\0" in text:
        raise Unreadable("is not UTF-8 text", "Save it as UTF-8")
    if not text.strip():
        raise Unreadable("is empty", "Put your agent's request or its system prompt in it")
    fenced = _FENCED.fullmatch(text.strip())
    body, suffix = fenced[1] if fenced else text, path.suffix.lower()
    is_json = _REQUEST.match(body) or suffix in _JSON_SUFFIXES
    if not (is_json or suffix == ".log" or _LOGGED.search(text)):
        return Log(Conversation((Message("system", text.strip()),)), [])
    try:
        return read_log([decode_json(body.encode(), str(path), object)])
    except UserError as error:
        if records := _records(path, body):
            return read_log(records)
        if is_json:
            raise UserError(error.problem, f"{SHAPE}.") from None
    raise Unreadable("looks like a log, but has no logged request as JSON", _SAVE_IT)


def _records(path: Path, text: str) -> list[object]:
    """Each begins at the first brace of a line, so it may follow a time. Nothing, for a system
    prompt that merely quotes a request."""
    spans, at, broken = [], 0, 0
    while begun := _RECORD.search(text, at):
        try:
            _, at = json.JSONDecoder(parse_int=str).raw_decode(text, begun.end())
            spans.append(text[begun.end() : at])
        except (ValueError, RecursionError) as error:
            # A server logs its template, with a made-up call. Any other record may be needed.
            at, broken = begun.end() + 1, broken + 1
            if broken > _MOST_BROKEN or not text.startswith('"name"', at):
                problem = f"looks like a logged request, but is not the JSON expected ({error})"
                raise Unreadable(problem, _SAVE_IT) from None
    is_a_log = path.suffix.lower() == ".log" or 2 * sum(map(len, spans)) > len(text)
    return decode_json(f"[{','.join(spans)}]".encode(), str(path), list[object]) if is_a_log else []


def _answered(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Up to the last finished reply, and any system turns. The scan's prompts come next."""
    replies = (n for n, m in enumerate(messages) if _is_finished_reply(m))
    last = max(replies, default=-1)
    return tuple(m for n, m in enumerate(messages) if n <= last or m.role == "system")


def _is_finished_reply(message: Message) -> bool:
    return message.role == "assistant" and bool(message.content.strip()) and not message.calls
