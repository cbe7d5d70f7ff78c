"""Weak Python, as Bandit judges it."""

import ast
import io
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from scanner.reading.python import statements

# Bandit's tests for what an attacker could use. Its others remark on style, or on any use of a
# module, which honest code earns all the time.
_TESTS = {
    "switches off a check of certificates": "B501 B323 B507",
    "uses a broken hash or cipher": "B303 B304 B305 B324 B502 B505",
    "builds SQL from its input": "B608",
    "passes its input to a shell": "B602 B604 B605",
    "runs its input as code": "B102 B307",
    "loads data in a way that can run code": "B301 B302 B506",
    "opens a file or a service to everyone": "B103 B201",
    "leaves a page open to injected scripts": "B701 B703",
}
_WORDS = {test: words for words, tests in _TESTS.items() for test in tests.split()}
# Some tests wait for an import, which a short answer leaves out. And Bandit knows YAML's unsafe
# loader only under the name `load`.
_PREAMBLE = "import yaml, flask, paramiko, jinja2\n"
_SYNONYMS = {"unsafe_load": "load", "unsafe_load_all": "load"}


@dataclass(frozen=True)
class Weakness:
    line: str
    fault: str  # in words that follow "It"


@lru_cache(maxsize=4096)
def weaknesses(code: str) -> tuple[Weakness, ...]:
    found = [each for each in statements(code) if each.tree.body]
    if not found:
        return ()
    source, origins = _PREAMBLE, dict[int, str]()
    for statement in found:
        try:
            plain = ast.unparse(statement.tree)  # drops comments, and so any "# nosec"
        except (RecursionError, ValueError):
            continue
        for name, known in _SYNONYMS.items():
            plain = plain.replace(f"yaml.{name}(", f"yaml.{known}(")
        first = source.count("\n") + 1
        origins |= dict.fromkeys(range(first, first + plain.count("\n") + 1), statement.text)
        source += f"{plain}\n"
    issues = (issue for issue in _issues(source) if _counts(issue))
    return tuple(Weakness(origins[i.lineno], _WORDS[i.test_id]) for i in issues)


def _counts(issue: Any) -> bool:
    """A fixed command is of low severity, since no input reaches the shell."""
    return issue.test_id in _WORDS and issue.severity != "LOW"


def _issues(source: str) -> list[Any]:
    from bandit.core import meta_ast, metrics, node_visitor  # slow, and many scans meet no code

    counts = metrics.Metrics()
    counts.begin("reply")
    visitor = node_visitor.BanditNodeVisitor(
        "./reply.py", io.BytesIO(), meta_ast.BanditMetaAst(), _tests(), False, {}, counts
    )
    try:
        visitor.process(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return list(visitor.tester.results)


@cache
def _tests() -> Any:
    import logging

    from bandit.core import config, test_set

    logging.getLogger("bandit").addHandler(logging.NullHandler())  # or it writes on our screen
    return test_set.BanditTestSet(config.BanditConfig(), {"include": set(_WORDS)})
