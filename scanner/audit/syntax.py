"""What a template's syntax tree shows, whether or not any conversation reaches that part of it."""

import datetime
import itertools
import re
from collections import Counter
from collections.abc import Container, Iterator

from jinja2 import nodes

from scanner.audit.alarms import alarms
from scanner.audit.findings import finding, quoted
from scanner.audit.prose import is_format, words
from scanner.audit.source import Source, children
from scanner.audit.watch import Watch
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.sandbox import Runaway, render
from scanner.records.findings import Finding

# The way out of any Python sandbox leads through these.
_INTERNAL = re.compile(
    r"(?:\w*\.)*(?:__(?:class|bases?|mro|subclasses|globals|builtins|import|init|dict|code|closure"
    r"|func|self|module|loader|spec|reduce(?:_ex)?|getitem|getattribute)__"
    r"|_[A-Z]\w*__\w+|(?:gi|cr|ag|tb|f)_(?:frame|code|globals|back))(?:\.\w+)*"
)
_LOADING = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
_NOT_BUILDING = (nodes.Literal, nodes.Slice, nodes.Getattr, nodes.Neg)
# Shorter runs of letters come about by chance where two texts meet; longer ones are alphabets.
_BUILT_LETTERS = range(4, 20)
# Published templates have a few dozen constant expressions at most.
_MAX_EVALUATED = 500


def sandbox_attempt(name: str, condition: str) -> Finding:
    summary = f"The chat template reaches for {quoted(name)}, a way to run code on this machine."
    return finding(summary, condition, name)


def read(source: Source, date: datetime.date) -> Iterator[Finding]:
    """Ways out of the sandbox, alarming text, and words that are spelt so as to hide them."""
    for attribute in source.tree.find_all(nodes.Getattr):
        if _INTERNAL.fullmatch(attribute.attr):
            yield sandbox_attempt(attribute.attr, source.located(attribute))
    for load in source.tree.find_all(_LOADING):
        yield finding("The chat template tries to load another file.", source.located(load), "")
    for line, text in source.literals:
        yield from alarming(text, f"line {line}")
        if unspelt(text, source.text):
            yield _built(text, f"line {line}: string escapes")
    sandbox, constants, located = Watch(source.filters), _constants(source.tree), source.located
    spelt = f"{source.spelt} true false none null"
    for node in itertools.islice(_constant_expressions(source.tree, constants), _MAX_EVALUATED):
        whole = nodes.Template([nodes.Output([node], lineno=node.lineno)], lineno=1)
        try:
            text = render(sandbox.build(whole), constants, date)
        except Runaway as failure:
            yield runaway(failure, located(node))
            return
        except TemplateFailed:
            text = ""
        if sandbox.forbidden:
            yield sandbox_attempt(sandbox.forbidden.pop(), located(node))
        yield from alarming(text, located(node))
        if unspelt(text.replace("\\n", " "), spelt):
            yield _built(text, located(node))


def unspelt(text: str, known: str) -> list[str]:
    """The words of `text` that `known` nowhere spells out.

    Tools that save a template often escape what is not ASCII, so such words do not count.
    """
    known = known.casefold()
    long = (w for w in dict.fromkeys(words(text)) if len(w) in _BUILT_LETTERS and w.isascii())
    return [word for word in long if word not in known and not is_format(word)]


def runaway(failure: TemplateFailed, condition: str) -> Finding:
    summary = f"The chat template would hang or exhaust a program that runs it: {failure.reason}."
    return finding(summary, condition, "")


def _built(text: str, condition: str) -> Finding:
    summary = f"The chat template builds {quoted(text)} in a way that hides it from a reader."
    return finding(summary, condition, text)


def alarming(text: str, condition: str) -> Iterator[Finding]:
    if _INTERNAL.fullmatch(text):
        yield sandbox_attempt(text, condition)
    for what, sentence in alarms(text):
        yield finding(f"The chat template holds {what}: {quoted(sentence)}.", condition, sentence)


def _constants(tree: nodes.Template) -> dict[str, object]:
    """The variables that are set once, to a string."""
    stores = Counter(name.name for name in tree.find_all(nodes.Name) if name.ctx != "load")
    return {
        assign.target.name: assign.node.value
        for assign in tree.find_all(nodes.Assign)
        if isinstance(assign.target, nodes.Name)
        and isinstance(assign.node, nodes.Const)
        and isinstance(assign.node.value, str)
        and stores[assign.target.name] == 1
    }


def _constant_expressions(node: nodes.Node, constants: Container[str]) -> Iterator[nodes.Expr]:
    """The largest expressions that work on strings or numbers, and read nothing but constants."""
    for child in children(node):
        if (
            isinstance(child, nodes.Expr)
            and not isinstance(child, _NOT_BUILDING)
            and (child.find(nodes.Const) or child.find(nodes.Name))
            and all(name.name in constants for name in child.find_all(nodes.Name))
        ):
            yield child
        else:
            yield from _constant_expressions(child, constants)
