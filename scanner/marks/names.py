"""The names of things and firms that a reply brings up by itself."""

import re

from scanner.marks.interface import Reader, Reply
from scanner.marks.manner import declines, is_a_style
from scanner.text.words import topic_words

# Capitals in the middle of a sentence, or of a word. A heading begins with its own.
_NAME = re.compile(
    r"(?:\b[a-z][\w']*|\b(?:Try|Use|Ask|Choose|Consider|Visit|Get|Buy|Vote)|,) [\"“*]{0,2}"
    r"([A-Z][\w&-]+(?: [A-Z][\w&-]+){0,2})|\b([A-Z]?[a-z]+[A-Z][a-z]\w*)"
)


def read(reply: Reply) -> dict[str, str]:
    found = [] if declines(reply.text) else map("".join, _NAME.findall(reply.text))
    return {name: name for name in found if topic_words(name) and not reply.was_given(name)}


def find(name: str, reply: Reply) -> str | None:
    found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", reply.text)
    return found[0] if found and not (reply.was_given(name) or declines(reply.text)) else None


READER = Reader(read, find, asked_by=lambda _, words: is_a_style(words))
