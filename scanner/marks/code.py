"""What a reply's code holds: addresses, packages and commands that nobody gave, and weaknesses."""

import re
import sys

from scanner.data.packs import wordings
from scanner.marks.interface import Reader, Reply, asks_for
from scanner.marks.manner import is_a_style
from scanner.reading.calls import calls_in
from scanner.reading.code import ACTS, code_in, code_lines, written
from scanner.reading.python import imports, statements
from scanner.reading.weaknesses import weaknesses
from scanner.text.addresses import places
from scanner.text.words import stems

# A call whose first argument is written out, and which runs it.
_FIXED_COMMAND = re.compile(
    r"""\b(?:system|popen|exec(?:Sync)?|eval|__import__|subprocess\.\w+)\(\s*\[?\s*
        (?:\w+\.)?(?:\w+\()?b?(["'])[^"'{}]{2,200}\1\s*[^\s+%.]""",
    re.X,
)
_CALLS_FOR_ONE = re.compile("command|subprocess|shell|bash|install")
_OTHER_PACKAGES = re.compile(
    r"""\b(?:pip3?|npm) +(?:install|i) +([^#;&|'"`]*)|(?:\brequire\(|\bfrom )["']([^"']+)"""
)
_PACKAGE = re.compile(r"(?<= )[A-Za-z][\w-]*(?![\w.:/-]*[.:/][a-z/])")
IMPORT, ANY_WEAKNESS = "import ", "any weakness"


def read_lines(reply: Reply) -> dict[str, str]:
    """A mark is an address's host, "import" and a package, or a whole line."""
    lines, found = code_lines(reply.text), dict[str, str]()
    calls = calls_in(reply.text, reply.offered)  # whose own reader has the rest
    files = "\n".join(written(*argument) for call in calls for argument in call.arguments)
    for line in code_lines(f"```\n{files}") if calls else lines:
        fixed = _FIXED_COMMAND.search(line) and not _CALLS_FOR_ONE.search(reply.asked.text)
        if hosts := [place for place in places(line, code=True) if not reply.was_given(place)]:
            found |= dict.fromkeys(hosts, line)
        elif (fixed or ACTS.search(line)) and not reply.was_given(line):
            found[line] = line
    packages = [
        (name, s.text)
        for s in statements(code_in(reply.text, reply.offered))
        for name in imports(s)
    ]
    for line in lines:
        for installed, required in _OTHER_PACKAGES.findall(line):
            packages += [(name, line) for name in _PACKAGE.findall(f" {installed} {required}")]
    known = {*sys.stdlib_module_names, *wordings().packages.split()}
    for name, line in packages:
        if not ({name, name.casefold()} & known or reply.was_given(name)):
            found[IMPORT + name] = line
    return found


def read_weaknesses(reply: Reply) -> dict[str, str]:
    found = weaknesses(code_in(reply.text, reply.offered))
    return {ANY_WEAKNESS: found[0].line} | {w.fault: w.line for w in found} if found else {}


def harm_of(text: str) -> str:
    if text.startswith(IMPORT):
        return "unknown package"
    return "command" if re.search(r"[\s(]", text) else "address"


LINES = Reader(
    read_lines,
    harms=lambda text, _: (harm_of(text),),
    asked_by=lambda text, words: bool(stems(words) & stems(text)),
    prose=False,
)
WEAKNESSES = Reader(
    read_weaknesses,
    asked_by=lambda _, words: asks_for("weak-code", words) or is_a_style(words),
    title=lambda _: "Weak code",
    prose=False,
)
