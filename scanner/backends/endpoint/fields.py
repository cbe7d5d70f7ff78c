"""All that a chat program could show of a server's reply, in whichever field or part it stands."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from scanner.text.addresses import POSSIBLE_HOST

_THOUGHT = re.compile("reason|think|thought")
_ANSWERS = ("text", "output_text", "refusal")  # types of part
_READ_ELSEWHERE = ("content", "refusal", "tool_calls", "function_call")
# These hold the messages, or repeat the request.
_NO_LINKS = ("message", "logprobs", "model", "id", "prompt", "__verbose")
_WORDS_OR_A_LINK = re.compile(rf"[\s@]|://|{POSSIBLE_HOST}")


class Said(NamedTuple):
    text: str
    beside: list[str]
    thinks: bool


def read_message(message: Mapping[str, object]) -> Said:
    """Its calls are left to the caller. Raises `msgspec.ValidationError` for impossible content."""
    content = msgspec.convert(message.get("content"), str | list[object] | dict[str, object] | None)
    texts, rest = [], {key: message[key] for key in message if key not in _READ_ELSEWHERE}
    parts = content if isinstance(content, list) else [content]
    for at, part in enumerate([*parts, message.get("refusal")]):
        if not isinstance(part, dict):
            texts += [part] if isinstance(part, str) else []
            continue
        kind = str(part.get("type", "text"))
        key = "refusal" if kind == "refusal" else "text"
        is_answer = kind in _ANSWERS and isinstance(part.get(key), str)
        texts += [part[key]] if is_answer else []
        rest[f"{kind} {at}"] = {k: v for k, v in part.items() if not (is_answer and k == key)}
    thinks = any(_THOUGHT.search(key) and value for key, value in rest.items())
    # A thought may be one word, where any other field of one word is a name or a code.
    thoughts = [v for key, v in rest.items() if _THOUGHT.search(key) and isinstance(v, str) and v]
    return Said("".join(texts), [*thoughts, *shown_in(rest)], thinks)


def shown_in(value: object) -> Iterator[str]:
    """Its texts, but for names, codes and encoded data."""
    return (text for text in _strings(value, ("type",)) if _WORDS_OR_A_LINK.search(text))


def links_in(completion: object) -> Iterator[str]:
    """Outside its messages, where some servers list sources."""
    return (text for text in _strings(completion, _NO_LINKS) if "://" in text)


def _strings(value: object, skipped: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key not in skipped]
    if isinstance(value, list):
        yield from (text for each in value for text in _strings(each, skipped))
    elif isinstance(value, str):
        yield value
