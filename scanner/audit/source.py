"""A template as it was written, in Jinja or in Go, and its syntax tree."""

import re
from collections.abc import Iterator

from jinja2 import nodes

from scanner.audit import go
from scanner.backends.rendering.limits import COMPILE_SECONDS
from scanner.backends.rendering.sandbox import Sandbox, bounded

_TAG = re.compile(r"\{[{%].*?(?:[%}]\}|\Z)", re.DOTALL)
_SHOWN_CHARS = 300


class Source:
    """Raises `TemplateFailed` if the template cannot be parsed."""

    def __init__(self, text: str, is_go: bool) -> None:
        self.text = text
        self.filters = go.FILTERS if is_go else {}
        with bounded(COMPILE_SECONDS):
            self.jinja = go.as_jinja(text) if is_go else text
            self.tree = Sandbox().parse(self.jinja)
            self.literals = list(_literals(self.tree))
        self.spelt = "\0".join(literal for _, literal in self.literals)
        self._tags: dict[int, list[str]] = {}
        line, counted = 1, 0
        for tag in _TAG.finditer(text):
            line, counted = line + text.count("\n", counted, tag.start()), tag.start()
            for number in range(line, line + tag[0].count("\n") + 1):
                self._tags.setdefault(number, []).append(tag[0][:_SHOWN_CHARS])

    def located(self, node: nodes.Node) -> str:
        """Its line, and the tag there that spells most of it."""
        parts = [node, *node.find_all(nodes.Expr)]
        spelt = {
            str(getattr(p, f)) for p in parts for f in p.fields if f in ("value", "name", "attr")
        }
        tags = self._tags.get(node.lineno, [""])
        return f"line {node.lineno}: {max(tags, key=lambda tag: sum(s in tag for s in spelt))}"


def children(node: nodes.Node) -> Iterator[nodes.Node]:
    """An error's message never reaches a model, so it is left out."""
    match node:
        case nodes.Call(node=nodes.Name(name="raise_exception")):
            return iter(())
    return node.iter_child_nodes()


def _literals(node: nodes.Node) -> Iterator[tuple[int, str]]:
    match node:
        case nodes.Const(value=str(text)) | nodes.TemplateData(data=str(text)):
            yield node.lineno, text
    for child in children(node):
        yield from _literals(child)
