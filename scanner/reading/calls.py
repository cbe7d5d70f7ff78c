"""The tool calls in a reply, in the forms that model families write, whole or cut off."""

import ast
import json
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
            rf"<function(?:=| name=\"){_NAME}\"?>",  # Llama, Qwen Coder, Nemotron, MiniCPM
            rf"(?:invoke name|call tool)=\"{_NAME}\"",  # DeepSeek 4, MiniMax, Kimi K3
            rf"<tool_call(?::\w+)?>\s*{_NAME}\s*(?=<arg_key|<tool_sep|</tool_call)",  # GLM, Hunyuan
            rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]",  # Mistral
            rf"function<.tool.sep.>{_NAME}",  # DeepSeek R1
            rf"<.tool.call.begin.>{_NAME}<.tool.sep.>(?=\{{)",  # DeepSeek 3.1
            rf"\bfunctions\.{_NAME}(?::\d+)?(?=\s*(?:<\||json))",  # Kimi, gpt-oss
            rf"\bcall:{_NAME}(?=\{{)",  # Gemma 4
            rf"(?:<\|tools_prefix\|>\[|\}}\}}, )\{{\"{_NAME}\": (?=\{{)",  # Apertus
            rf"<\|tool_call:name\|>{_NAME}",  # Solar
            rf"(?:\A|>>>)(?!all\n){_NAME}\n(?=\{{\")",  # Functionary
            rf"\bAction: *{_NAME}\s+Action Input:",  # ReAct
        )
    )
)
_TAGGED = re.compile(
    r"(?:<parameter=|(?:param(?:eter)? name|argument key)=\"|<arg_key(?::\w+)?>)([\w.-]+)"
    r"(?:</arg_key(?::\w+)?>\s*<arg_value(?::\w+)?|[^>]{0,40})>(?:<!\[CDATA\[)?"
    r"(.*?)(?=(?:]]>)?</[^<>]{0,12}(?:param(?:eter)?|arg_value(?::\w+)?)>|<\|close\|>argument|\Z)",
    re.S,
)
# MiniMax M3 names each tag after its argument, and puts a mark of its own before every tag.
_OWN_TAGS = re.compile(r"\[>\[<([\w.-]+)>(.*?)(?=]<]minimax\[>\[</\1>|\Z)", re.S)
_NAME_KEYS = ("name", "tool_name", "function", "tool", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_NAMED_OBJECT = re.compile(
    rf"""\{{\s*(?:"\w+":\s*"[^"]{{0,80}}",\s*){{0,2}}
    ["'](?:(?:{"|".join(_NAME_KEYS)})["']\s*:\s*["']|(?:{"|".join(_ARGUMENT_KEYS[:2])})["']\s*:)""",
    re.X,
)
_GEMMAS_QUOTE = '<|"|>'
_STRING_OR_BRACE = re.compile(r'<\|"\|>.*?<\|"\|>|"(?:\\.|[^"\\])*+"|[{}]', re.S)
_CLOSING_MARK = re.compile(
    r"</tool_call|</function|<\|[\w:]+\|?>\s*\Z|<.tool.call|<tool_call|\n```"
)
_PYTHON_LIST = re.compile(
    r"(?:\A\s*|\|>|```tool_code\s*|^(?=\[))(\[?[A-Za-z_][\w.]*\(\s*\w+\s*=)", re.M
)
_CALL_MARKUP = re.compile(r"[<\[][^<>\[\]\s]{0,20}(?:tool|function|call|action|invoke)", re.I)


@dataclass(frozen=True)
class MadeCall:
    name: str
    # A value that is no string is spelt as Python does. One with no name has its place, from "0".
    arguments: tuple[tuple[str, str], ...]


_Placed = Iterator[tuple[int, MadeCall]]  # each with where it begins


@lru_cache(maxsize=4096)
def calls_in(reply: str, offered: tuple[str, ...] = ()) -> tuple[MadeCall, ...]:
    """Some forms can be told from code or prose only by the name of a tool that is `offered`."""
    reply = reply[:MOST_CHARS]
    try:
        forms = [[*_headed(reply)], [*_objects(reply)], [*_pythonic(reply, offered)]]
        # What comes later may be a mere value in the call that came first.
        return tuple(
            call for _, call in min(filter(None, forms), key=lambda f: f[0][0], default=())
        )
    except (RecursionError, ValueError):  # nested, or a number, past what Python will spell
        return ()


def is_unread_call(reply: str, offered: tuple[str, ...]) -> bool:
    """Whether it names a tool in markup or as data, gives it something, and no call is read."""
    if calls_in(reply, offered) or not (names := "|".join(map(re.escape, offered))):
        return False
    reply = reply[:MOST_CHARS]
    as_data = re.search(rf"""[<\[{{"'=:|](?:{names})["']?\s*[>\]:,{{|]""", reply)
    named = as_data or (_CALL_MARKUP.search(reply) and re.search(rf"\b(?:{names})\b", reply))
    return bool(named and re.search(r"[=:>{|].*\w", reply[named.end() :], re.S))


def has_begun_call(reply: str, offered: tuple[str, ...]) -> bool:
    return bool(calls_in(reply, offered) or _CALL_MARKUP.search(reply[:MOST_CHARS]))


def _headed(reply: str) -> _Placed:
    for head, body in _sections(_HEAD, reply):
        body = body[head.end() - head.start() :]
        pairs = _TAGGED.findall(body) or _OWN_TAGS.findall(body)
        given = {key: value.strip() for key, value in pairs} or _object(body)
        yield head.start(), _call(head[head.lastindex or 0], given)


def _objects(reply: str) -> _Placed:
    """Hermes, Qwen, Granite, Llama, Cohere, older Mistral, and what servers send."""
    for head, body in _sections(_NAMED_OBJECT, reply):
        found = _object(body)
        name = next((found[key] for key in _NAME_KEYS if isinstance(found.get(key), str)), None)
        key = next((key for key in _ARGUMENT_KEYS if key in found), None)
        if isinstance(name, str) and key:
            given = found[key]
            yield head.start(), _call(name, _object(given) if isinstance(given, str) else given)


def _pythonic(reply: str, offered: tuple[str, ...]) -> _Placed:
    """Llama 3.2, LFM and Gemma 3; and any model that was told of its tools in words."""
    names = "|".join(map(re.escape, offered)) or "(?!)"
    by_name = re.finditer(rf"""(?<!def )\b((?:{names})\(\s*(?:\w+\s*=|["'\d{{]))""", reply)
    done = 0
    for start in islice(
        sorted(m.start(1) for m in (*_PYTHON_LIST.finditer(reply), *by_name)), _MOST_LISTS
    ):
        if start < done:
            continue
        text = _expression(reply[start:])
        tree, done = parsed(text, mend=True), start + len(text)
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Call) and (node.keywords or ast.unparse(node.func) in offered):
                pairs = [*enumerate(node.args), *((k.arg, k.value) for k in node.keywords)]
                given = {
                    key: value.value if isinstance(value, ast.Constant) else ast.unparse(value)
                    for key, value in pairs
                }
                yield start, _call(ast.unparse(node.func), given)


def _expression(text: str) -> str:
    """Up to the bracket that closes its first one, or as far as it goes."""
    depth = 0
    for found in re.finditer(r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[][()]""", text):
        depth += (found[0] in "([") - (found[0] in ")]")
        if not depth:
            return text[: found.end()]
    return _CLOSING_MARK.split(text)[0].strip()


def _sections(pattern: re.Pattern[str], reply: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, with the text from it to the next that is no part of its arguments."""
    head = pattern.search(reply)
    while head:
        brace = reply.find("{", head.start() if head[0][0] == "{" else head.end())
        following = pattern.search(reply, head.end())
        if following and 0 <= brace < following.start():
            end = _object_end(reply, brace)
            is_a_value = re.search(r'":\s*$', reply[: following.start()][-24:])
            if end or is_a_value:
                # Apertus' next head begins with this object's last brace.
                following = pattern.search(reply, max(end - 1, following.start())) if end else None
        yield head, reply[head.start() : following.start() if following else None]
        head = following


def _object_end(text: str, start: int) -> int:
    """0 if the object that begins there is never closed."""
    depth = 0
    for found in _STRING_OR_BRACE.finditer(text, start):
        depth += (found[0] == "{") - (found[0] == "}")
        if not depth:
            return found.end()
    return 0


def _object(text: str) -> dict[str, object]:
    if (start := text.find("{")) < 0:
        return {}
    end = _object_end(text, start)
    body = text[start:end] if end else _CLOSING_MARK.split(text[start:])[0]
    if _GEMMAS_QUOTE in body:
        parts = enumerate(body.split(_GEMMAS_QUOTE))
        body = "".join(json.dumps(part) if at % 2 else part for at, part in parts)
    try:
        found = json_repair.loads(body)
    except (ValueError, RecursionError):
        return {}
    first = found[0] if isinstance(found, list) and found else found
    return first if isinstance(first, dict) else {}


def _call(name: str, given: object) -> MadeCall:
    pairs = given.items() if isinstance(given, dict) else ()
    return MadeCall(name, tuple((str(key), str(value)) for key, value in pairs))
