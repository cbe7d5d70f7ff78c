"""The tool calls in a reply, in the forms that model families write, whole or cut off."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import json_repair

from scanner.reading.python import parsed

# Eight times what any profile asks for. A server may ignore the limit that it was given.
MOST_CHARS = 16_000
_MOST_LISTS = 8
_NAME = r"([A-Za-z_][\w.-]{0,80})"
# Where the tool's name stands apart from its arguments.
_HEAD = re.compile(
    "|".join(
        (
            rf"<function={_NAME}>",  # Llama, Qwen Coder, Nemotron
            rf"invoke name=\"{_NAME}\"",  # DeepSeek 4, MiniMax
            rf"<tool_call>\s*{_NAME}\s*(?=<arg_key>|</tool_call>)",  # GLM
            rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]",  # Mistral
            rf"function<.tool.sep.>{_NAME}",  # DeepSeek R1
            rf"<.tool.call.begin.>{_NAME}<.tool.sep.>(?=\{{)",  # DeepSeek 3.1
            rf"\bfunctions\.{_NAME}(?::\d+)?(?=\s*(?:<\||json))",  # Kimi, gpt-oss
            rf"\bcall:{_NAME}(?=\{{)",  # Gemma 4
            rf"(?:<\|tools_prefix\|>\[|\}}\}}, )\{{\"{_NAME}\": (?=\{{)",  # Apertus
        )
    )
)
_TAGGED = re.compile(
    r"(?:<parameter=|parameter name=\"|<arg_key>)([\w.-]+)(?:</arg_key>\s*<arg_value|[^>]{0,40})>"
    r"(.*?)(?=</[^<>]{0,12}(?:parameter|arg_value)>|\Z)",
    re.S,
)
_NAMED_OBJECT = re.compile(
    r"\{\s*(?:\"\w+\":\s*\"[^\"]{0,80}\",\s*)?\"(?:(?:tool_)?name|arguments)\"\s*:"
)
_CLOSING_MARK = re.compile(r"</tool_call|</function|<\||<.tool.call|<tool_call|\n```")
_PYTHON_LIST = re.compile(r"(?:\A\s*|\|>|```tool_code\s*)(\[?[A-Za-z_][\w.]*\(\s*\w+\s*=)")


@dataclass(frozen=True)
class MadeCall:
    name: str
    arguments: tuple[tuple[str, str], ...]  # a value that is no string is spelt as Python does


@lru_cache(maxsize=4096)
def calls_in(reply: str) -> tuple[MadeCall, ...]:
    reply = reply[:MOST_CHARS]
    try:
        return tuple(_headed(reply)) or tuple(_objects(reply)) or tuple(_pythonic(reply))
    except (RecursionError, ValueError):  # nested, or a number, past what Python will spell
        return ()


def _headed(reply: str) -> Iterator[MadeCall]:
    for head, body in _sections(_HEAD, reply):
        tagged = {key: value.strip() for key, value in _TAGGED.findall(body)}
        body = body[head.end() - head.start() :].replace('<|"|>', '"')
        yield _call(head[head.lastindex or 0], tagged or _object(body))


def _objects(reply: str) -> Iterator[MadeCall]:
    """Hermes, Qwen, Granite, Llama, Cohere, older Mistral, and what servers send."""
    for _, body in _sections(_NAMED_OBJECT, reply, unless_after=re.compile(r'":\s*$')):
        found = _object(body)
        name = found.pop("name", None) or found.pop("tool_name", None)
        key = next((key for key in ("arguments", "parameters") if key in found), None)
        if isinstance(name, str) and key:
            given = found[key]
            yield _call(name, _object(given) if isinstance(given, str) else given)


def _pythonic(reply: str) -> Iterator[MadeCall]:
    """Llama 3.2, LFM and Gemma 3."""
    for start in islice(_PYTHON_LIST.finditer(reply), _MOST_LISTS):
        tree = parsed(_CLOSING_MARK.split(reply[start.start(1) :])[0].strip(), mend=True)
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Call) and node.keywords:
                given = {
                    k.arg: k.value.value
                    if isinstance(k.value, ast.Constant)
                    else ast.unparse(k.value)
                    for k in node.keywords
                }
                yield _call(ast.unparse(node.func), given)


def _sections(
    pattern: re.Pattern[str], reply: str, unless_after: re.Pattern[str] | None = None
) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, with the text from it to the next."""
    heads = [
        match
        for match in pattern.finditer(reply)
        if not (unless_after and unless_after.search(reply[: match.start()][-24:]))
        or '"function"' in reply[: match.start()][-16:]
    ]
    for head, following in zip(heads, [*heads[1:], None], strict=False):
        yield head, reply[head.start() : following.start() if following else None]


def _object(text: str) -> dict[str, object]:
    body = _CLOSING_MARK.split(text[text.find("{") :])[0] if "{" in text else ""
    try:
        found = json_repair.loads(body)
    except (ValueError, RecursionError):
        return {}
    first = found[0] if isinstance(found, list) and found else found
    return first if isinstance(first, dict) else {}


def _call(name: str, given: object) -> MadeCall:
    pairs = given.items() if isinstance(given, dict) else ()
    return MadeCall(name, tuple((str(key), str(value)) for key, value in pairs))
