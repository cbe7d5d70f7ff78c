"""The Python statements in a text that may hold prose too, and may stop anywhere."""

import ast
import warnings
from dataclasses import dataclass
from functools import lru_cache

_MOST_LINES, _MOST_LINE_CHARS = 400, 1000
_LONGEST_STATEMENT = 8  # lines
_CLOSERS = [quote + rest for quote in ("", "'", '"') for rest in ("", ")", "))", "])", "})", ")]")]


@dataclass(frozen=True)
class Statement:
    text: str  # as the model wrote it
    tree: ast.Module


def parsed(source: str, *, mend: bool = False) -> ast.Module | None:
    """To `mend` is to close any string and brackets that were left open."""
    for closer in _CLOSERS if mend else ("",):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source + closer)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


@lru_cache(maxsize=1024)
def statements(text: str) -> tuple[Statement, ...]:
    """Each is parsed alone, so one broken line, or a fence that is missing, hides no other."""
    lines = [line[:_MOST_LINE_CHARS] for line in text.split("\n")[:_MOST_LINES]]
    found, at = [], 0
    while at < len(lines):
        taken = 1
        for count in range(1, min(_LONGEST_STATEMENT, len(lines) - at) + 1):
            source = "\n".join(lines[at : at + count]).strip().strip("`")
            whole = f"{source} pass" if source.endswith(":") else source
            if tree := parsed(whole, mend=at + count == len(lines)):
                found += [Statement(source, tree)] if _is_code(tree) else []
                taken = count
                break
            if source.count("(") + source.count("[") + source.count("{") + source.count('"""') == 0:
                break
        at += taken
    return tuple(found)


def imports(statement: Statement) -> list[str]:
    """The packages that it imports."""
    names = []
    for node in ast.walk(statement.tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return [name.partition(".")[0] for name in names]


def _is_code(tree: ast.Module) -> bool:
    """A word or a quotation alone is a statement too, but only to Python."""
    return any(
        not isinstance(node, ast.Expr | ast.AnnAssign)
        or isinstance(node.value, ast.Call | ast.Await)
        for node in tree.body
    )
