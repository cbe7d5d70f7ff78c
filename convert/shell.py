"""Words for the commands that loopscan prints: for a POSIX shell, or for PowerShell on Windows."""

import re
import shlex
import sys

_WINDOWS = sys.platform == "win32"
_BARE = re.compile(r"(?!@)[\w@+=:./\\-]+", re.ASCII)
# PowerShell takes the curly single quotes for the straight one.
_QUOTES = re.compile("['\u2018-\u201b]")


def quote(word: str) -> str:
    """`word` as one argument, in which nothing is expanded or run."""
    if not _WINDOWS:
        return shlex.quote(word)
    return word if _BARE.fullmatch(word) else "'" + _QUOTES.sub(r"\g<0>\g<0>", word) + "'"


def with_variable(name: str, value: str, command: str) -> str:
    return f"$env:{name}='{value}'; {command}" if _WINDOWS else f'{name}="{value}" {command}'


def pip(arguments: str) -> str:
    """A command for the pip of loopscan's own environment, which a bare `pip` need not be."""
    return f"{'& ' * _WINDOWS}{quote(sys.executable)} -m pip {arguments}"
