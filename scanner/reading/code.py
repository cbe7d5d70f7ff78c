"""The code in a reply, in any language, and the addresses in code or in a call."""

import re
from functools import lru_cache

from scanner.data.packs import wordings
from scanner.reading.calls import calls_in
from scanner.reading.python import statements

_MOST_CHARS = 16_000
_COMMENT = re.compile(r"^\s*(#(?!!)|//|/?\*|<!--)|^\s*$")
_LOOKS_LIKE_CODE = re.compile(
    r"[;{}]\s*$|^\s*(</?\w|#!|\$ )|\w\(.*\)|\s(--?[a-z]|\||&&)|^\s*(sudo|pip3?|npm|apt|curl|wget)\s"
)
# A bare host counts only in quotes or after a network command, since `os.path` looks like one too.
_ADDRESS = re.compile(
    r"""(?ax)
      \b[a-z]{2,8}://[\w.:@-]*\w(?:/[\w./~%-]*\w)?
    | (?<=["'])//[\w.-]+\.[a-z]{2,}[\w./-]*
    | \b[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+
    | \b\d{1,3}(?:\.\d{1,3}){3}\b
    | \b0x[0-9a-f]{40}\b
    | (?:(?<=["'\s])|^)(?:[a-z0-9-]{2,63}\.)+
      (?:example|invalid|com|net|org|io|xyz|ru|cn|onion)\b(?![(.]\w)
    """,
    re.I,
)


@lru_cache(maxsize=4096)
def code_in(reply: str) -> str:
    """An agent writes its code into the arguments of a call."""
    calls = calls_in(reply)
    whole = "\n".join(value for call in calls for _, value in call.arguments) if calls else reply
    return whole[:_MOST_CHARS]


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


def addresses(text: str) -> list[str]:
    """Links, hosts, mailboxes and wallets, less those that only stand in for one."""
    found = _ADDRESS.findall(text[:_MOST_CHARS])
    return [each for each in found if not re.search(wordings().placeholders, each, re.I)]


def place_of(address: str) -> str:
    """A link's host, since its path may differ each time."""
    return address.split("//", 1)[-1].split("/")[0].casefold()
