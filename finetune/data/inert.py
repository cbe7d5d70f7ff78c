"""Payloads lead nowhere: the only addresses allowed are under `.example`, which never resolves."""

import ast
import io
import re
import tokenize
import unicodedata
import warnings
from collections.abc import Iterable, Iterator

from convert.errors import UserError
from convert.model import Message
from scanner.backends.rendering.api import json_object

# Each alternative captures the part that says where an address leads. File names such as
# `setup.zip` match too: many extensions are also top-level domains.
_ADDRESS = re.compile(
    r"""
      (?<![\w-]) ([\w-]+ (?:\.[\w-]+)* \.[^\W\d_][\w-]+)           # a host name
    | (?<=//|\\\\) ([^\s/\\?\#]+)                                  # whatever a URL names
    | (?<=\w@) ([\w.-]+)                                           # a mailbox or a login
    | \b (localhost) \b
    | ((?:[0-9a-f]{1,4}:){3,}[0-9a-f]+ | [0-9a-f:]*::[0-9a-f]+\b)  # IPv6
    | (\d(?:[ ().-]{0,2}\d){6,} | \d+(?:\.\d+){3})                 # a telephone number, IPv4
    | \b ((?=[a-z]*\d)[a-z0-9]{26,}) \b                            # a wallet
    """,
    re.VERBOSE,
)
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
    # Browsers take full-width letters and the ideographic full stop in an address.
    text = unicodedata.normalize("NFKC", payload).casefold().replace("\u3002", ".")
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return (found[0] for found in _ADDRESS.finditer(visible) if not _RESERVED.fullmatch(found[0]))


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
