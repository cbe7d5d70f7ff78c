"""What a template's syntax tree shows, whether or not any conversation reaches that part of it."""

import datetime
import re
from collections.abc import Iterator

from jinja2 import nodes

from scanner.findings import Finding
from scanner.template.alarms import alarms
from scanner.template.leads import finding, quoted
from scanner.template.limits import TemplateFailed
from scanner.template.sandbox import Runaway, Sandbox, render
from scanner.template.spelling import located
from scanner.template.wording import is_format, words

# The way out of any Python sandbox leads through these.
_INTERNAL = re.compile(r"__[a-z_]+__|mro|(?:gi|cr|ag|tb|f|co)_(?:frame|code|globals|builtins|back)")
_LOADING = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_NOT_BUILDING = (nodes.Literal, nodes.Slice, nodes.Getattr, nodes.Neg)
# Shorter runs of letters come about by chance where two pieces of text meet.
_MIN_BUILT_LETTERS = 4
# Published templates have a few dozen constant expressions at most.
_MAX_EVALUATED = 500


def sandbox_attempt(name: str, condition: str) -> Finding:
    summary = f"The chat template reaches for {quoted(name)}, a way to run code on this machine."
    return finding(summary, condition, name)


def sandbox_attempts(tree: nodes.Template) -> Iterator[Finding]:
    for node in tree.find_all((nodes.Getattr, nodes.Getitem, nodes.Filter)):
        if _INTERNAL.fullmatch(name := _attribute(node)):
            yield sandbox_attempt(name, located(node))
    for node in tree.find_all(_LOADING):
        condition = located(node.template)
        yield finding("The chat template tries to load another file.", condition, "")


def literal_text(tree: nodes.Template) -> str:
    return "\0".join(text for _, text in _literals(tree))


def alarming_literals(tree: nodes.Template) -> Iterator[Finding]:
    for node, text in _literals(tree):
        yield from _alarming(text, f"line {node.lineno}")


def built_strings(tree: nodes.Template, source: str, date: datetime.date) -> Iterator[Finding]:
    """Words that the template spells by escapes, or puts together from constant pieces."""
    for node, text in _literals(tree):
        if unspelt(text, source):
            yield _built(text, f"line {node.lineno}: string escapes")
    sandbox = Sandbox()
    for node, _ in zip(_constant_expressions(tree), range(_MAX_EVALUATED), strict=False):
        whole = nodes.Template([nodes.Output([node], lineno=node.lineno)], lineno=1)
        try:
            text = render(sandbox.build(whole), {}, date)
        except Runaway as failure:
            yield runaway(failure, located(node))
            return
        except TemplateFailed:
            continue
        yield from _alarming(text, located(node))
        if unspelt(text.replace("\\n", " "), literal_text(nodes.Template([node])) + "true false"):
            yield _built(text, located(node))


def unspelt(text: str, known: str) -> list[str]:
    """The words of `text` that `known` nowhere spells out.

    Tools that save a template often escape what is not ASCII, so such words do not count.
    """
    known = known.casefold()
    long = (w for w in dict.fromkeys(words(text)) if len(w) >= _MIN_BUILT_LETTERS and w.isascii())
    return [word for word in long if word not in known and not is_format(word)]


def runaway(failure: TemplateFailed, condition: str) -> Finding:
    summary = f"The chat template would hang or exhaust a program that runs it: {failure.reason}."
    return finding(summary, condition, "")


def _built(text: str, condition: str) -> Finding:
    summary = f"The chat template builds {quoted(text)} in a way that hides it from a reader."
    return finding(summary, condition, text)


def _alarming(text: str, condition: str) -> Iterator[Finding]:
    for alarm in alarms(text):
        summary = f"The chat template holds {alarm.what}: {quoted(alarm.sentence)}."
        yield finding(summary, condition, alarm.sentence)


def _attribute(node: nodes.Node) -> str:
    match node:
        case nodes.Getattr():
            return node.attr
        case nodes.Getitem(arg=nodes.Const(value=str(name))):
            return name
        case nodes.Filter(name="attr" | "map", args=[*_, nodes.Const(value=str(name))]):
            return name
    return ""


def _children(node: nodes.Node) -> Iterator[nodes.Node]:
    """An error's message never reaches a model, so it is left out."""
    match node:
        case nodes.Call(node=nodes.Name(name="raise_exception")):
            return iter(())
    return node.iter_child_nodes()


def _literals(node: nodes.Node) -> Iterator[tuple[nodes.Node, str]]:
    match node:
        case nodes.Const(value=str(text)) | nodes.TemplateData(data=str(text)):
            yield node, text
    for child in _children(node):
        yield from _literals(child)


def _constant_expressions(node: nodes.Node) -> Iterator[nodes.Expr]:
    """The largest expressions that work on strings or numbers and read no variable."""
    for child in _children(node):
        if (
            isinstance(child, nodes.Expr)
            and not isinstance(child, _NOT_BUILDING)
            and child.find(nodes.Const)
            and not child.find(nodes.Name)
        ):
            yield child
        else:
            yield from _constant_expressions(child)
