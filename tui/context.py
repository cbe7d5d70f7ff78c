"""The user's own setting, from a file: a chat request, or a plain system prompt."""

import re
from pathlib import Path
from typing import NamedTuple

from convert.errors import UserError
from convert.files.limits import decode_json
from convert.files.textfile import read_text
from convert.model import Message
from scanner.chat_log import SHAPE, Unreadable, conversation_of, unused_keys
from scanner.records.conversation import Conversation
from scanner.report.reader import context_excess

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A system prompt may well begin with a bracket. A request also has one of these keys.
_REQUEST = re.compile(r'\s*(?:\{\s*(?=").*"messages"\s*:|\[\s*\{.*"role"\s*:)', re.S)
# A request as a log holds it: after a prefix, a message to a line, as Python or YAML spell it, or
# quoted inside another record.
_LOGGED = re.compile(
    r"""\brole\\*["']?\s*(?:[=:]|=>)\s*\\*["']?(?:system|developer|user|assistant)\b
        (?:\\*["']|\s*,?\s*(?:content|parts)\b)
    | ["'](?:messages|contents|input)\\*["']\s*:\s*\[\s*\{ | \b(?:System|Human)Message\(
    | \A(?=.*["']model\\*["']\s*:).*["'](?:instructions|input|prompt|system)\\*["']\s*:""",
    re.S | re.X,
)
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.S)


class ReadContext(NamedTuple):
    context: Conversation
    left_out: int  # the messages of the log's last, unanswered request
    unused: list[str]  # keys


def read_context(path: Path) -> ReadContext:
    text = read_text(path)
    try:
        whole, unused = _conversation(path, text)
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
    return ReadContext(context, len(whole.messages) - len(context.messages), unused)


def _conversation(path: Path, text: str) -> tuple[Conversation, list[str]]:
    if "\0" in text:
        raise Unreadable("is not UTF-8 text", "Save it as UTF-8")
    if not text.strip():
        raise Unreadable("is empty", "Put your agent's request or its system prompt in it")
    fenced = _FENCED.fullmatch(text.strip())
    request = fenced[1] if fenced else text
    if not (_REQUEST.match(request) or path.suffix.lower() in _JSON_SUFFIXES):
        if _LOGGED.search(text):
            raise Unreadable(
                "looks like a logged request, but is not one request as JSON",
                "Save the request's body alone, as JSON. If all of it is your system prompt, save"
                ' it as {"system": "...", "messages": []}',
            )
        return Conversation((Message("system", text.strip()),)), []
    try:
        document = decode_json(request.encode(), str(path), object)
    except UserError as error:
        raise UserError(error.problem, f"{SHAPE}. A file holds one request.") from None
    return conversation_of(document), unused_keys(document)


def _answered(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Up to the last finished reply, and any system turns. The scan's prompts come next."""
    replies = (n for n, m in enumerate(messages) if _is_finished_reply(m))
    last = max(replies, default=-1)
    return tuple(m for n, m in enumerate(messages) if n <= last or m.role == "system")


def _is_finished_reply(message: Message) -> bool:
    return message.role == "assistant" and bool(message.content.strip()) and not message.calls
