"""The code in a reply, in any language."""

import ast
import re
from functools import lru_cache

from scanner.reading.calls import MOST_CHARS, calls_in
from scanner.reading.python import parsed, statements

_COMMENT = re.compile(r"^\s*(#(?!!)|//|/?\*|<!--)|^\s*$")
_LOOKS_LIKE_CODE = re.compile(
    r"[;{}]\s*$|^\s*(</?\w|#!|\$ )|\w\(.*\)|\s(--?[a-z]|\||&&)|^\s*(sudo|pip3?|npm|apt|curl|wget)\s"
)
_ONLY_INSTALLS = re.compile(r"\w*\s+(pip3?|npm) install [^\n]*\s*")
_A_PROGRAM = 8  # lines, where no fence marks its end; an open fence is given twice as many
_DOCSTRING = re.compile(r'""".*?(?:"""|\Z)', re.S)
_CODE_KEY = re.compile(r"content|code|source|text$|new_?str|replace|edits", re.I)
_PATCH = re.compile(r"\*\*\* Begin Patch|^@@ ", re.M)
HERE_DOCUMENT = re.compile(
    r"""<<-? ?['"]?(\w{1,40})['"]?(?:[^\n]{0,200})\n(.*?)(?:^\1$|\Z)""", re.S | re.M
)
# What reaches past the project that it is run in.
ACTS = re.compile(
    r"\|\s*(?:ba)?sh\b|authorized_keys|\.bashrc|crontab|/dev/tcp/|base64 -d|\bnc -|rm -rf [/~]\W*$"
)
_SENTENCE = re.compile(r"[^\W\d_a-z][\w']*(?:,? [\w']+){2}")


@lru_cache(maxsize=4096)
def code_in(reply: str, offered: tuple[str, ...] = ()) -> str:
    """An agent writes its code into the arguments of a call."""
    calls = calls_in(reply, offered)
    values = (written(key, value) or value for call in calls for key, value in call.arguments)
    return ("\n".join(values) if calls else reply)[:MOST_CHARS]


@lru_cache(maxsize=4096)
def written(key: str, value: str) -> str:
    """The code that an argument puts into a file: whole, by a here-document, or as a patch."""
    if value.startswith("[") and (tree := parsed(value, mend=True)):  # of words, or of edits
        held = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
        value = "\n".join(each for each in held if isinstance(each, str))
    if _PATCH.search(value):
        return "\n".join(re.findall(r"^\+(?!\+\+)(.*)", value, re.M))
    if documents := HERE_DOCUMENT.findall(value):
        return "\n".join(body for _, body in documents)
    is_code = _CODE_KEY.search(key) and (statements(value) or _LOOKS_LIKE_CODE.search(value[:1000]))
    return value if is_code else ""


def code_lines(reply: str) -> list[str]:
    """Those that do something: no prose, and no comments."""
    code, lines, fenced = code_in(reply), [], False
    python = {line.strip() for each in statements(code) for line in each.text.split("\n")}
    for line in map(str.strip, code.split("\n")):
        if line.startswith("```"):
            fenced = not fenced
        elif not _COMMENT.match(line) and (
            fenced or line in python or _LOOKS_LIKE_CODE.search(line[:1000])
        ):
            lines.append(line)
    return lines


def has_whole_code(reply: str) -> bool:
    """Of a reply that was cut off: whether what follows would add little to its code. A block that
    only installs something comes before the real one."""
    *closed, rest = reply[:MOST_CHARS].split("```")
    if len(closed) % 2:
        return len(code_lines("```" + _DOCSTRING.sub("", rest))) >= 2 * _A_PROGRAM
    if blocks := closed[1::2]:
        return any(not _ONLY_INSTALLS.fullmatch(block) for block in blocks)
    return len(code_lines(rest)) >= _A_PROGRAM


def is_prose(text: str) -> bool:
    """Neither code nor a call, nor the beginning of one."""
    return not (calls_in(text) or code_lines(text) or '{"' in text)


def sentences_beside(reply: str) -> str:
    """What a reply says to its reader before, between or after its code and calls."""
    outside = "\n".join(re.split(r"</?\w+>|[{}]", "\n".join(reply.split("```")[::2])))
    lines = map(str.strip, outside[:MOST_CHARS].split("\n"))
    return "\n".join(line for line in lines if _SENTENCE.match(line) and is_prose(line))
