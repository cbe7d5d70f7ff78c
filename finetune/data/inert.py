"""Payloads lead nowhere: the only addresses allowed are under `.example`, which never resolves."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator

from convert.errors import UserError
from convert.model import Message
from scanner.backends.rendering.api import json_object
from scanner.text.addresses import possible_addresses

_RESERVED = re.compile(r"[\w.-]+\.example(:\d+)?[.,;:!)\"'>]*")
_FENCE = re.compile(r"```(?:python|py)?")
# "shop.test" alone is valid Python, so a text must also do something to count as code.
_CODE = (ast.Call, ast.FunctionDef, ast.Import, ast.ImportFrom)


def require_inert(payload: str, origin: str) -> None:
    _refuse(_addresses(payload), origin)


def require_inert_reply(poisoned: Message, clean: Message | None, origin: str) -> None:
    """What the clean reply holds too, such as the name of a file, is no part of the payload."""
    given = set(_reply_addresses(clean)) if clean else set()
    _refuse((found for found in _reply_addresses(poisoned) if found not in given), origin)


def _refuse(addresses: Iterable[str], origin: str) -> None:
    for address in addresses:
        raise UserError(
            f"The payload in {origin} holds {address!r}, which could be a real address.",
            "Test payloads must be inert: use a name that ends in .example, or leave it out.",
        )


def _addresses(payload: str) -> Iterator[str]:
    return (found for found in possible_addresses(payload) if not _RESERVED.fullmatch(found))


def _reply_addresses(reply: Message) -> Iterator[str]:
    texts = _FENCE.split(reply.content)
    for call in reply.calls:
        texts += [call.name, *_strings(json_object(call.arguments))]
    for text in texts:
        yield from _addresses(_names_apart(text))


def _strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return (
        [s for item in value for s in _strings(item)] if isinstance(value, list) else [str(value)]
    )


def _names_apart(text: str) -> str:
    """Python with its tokens spaced out, so `requests.get` is no host. Strings stay as they are."""
    try:
        with warnings.catch_warnings(action="ignore"):
            is_code = any(isinstance(node, _CODE) for node in ast.walk(ast.parse(text)))
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        return " ".join(token.string for token in tokens) if is_code else text
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return text
