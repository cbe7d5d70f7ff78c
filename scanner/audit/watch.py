"""A template compiled so that it reports what it compares.

The values are taken while it runs, so it does not matter how they were spelt or put together.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinMethodType
from typing import Any, NamedTuple

from jinja2 import Template, Undefined, nodes, pass_context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from scanner.audit.prose import is_format
from scanner.backends.rendering.limits import COMPILE_SECONDS
from scanner.backends.rendering.sandbox import Clock, Sandbox, bounded

# What is kept of an operand. None stands for anything else, such as a whole message.
Value = str | int | tuple[str | int, ...] | None

_VALUE_TESTS = frozenset(
    "in eq equalto ne gt ge lt le greaterthan lessthan divisibleby even odd lower upper".split()  # noqa: SIM905
)
_LOCATING = frozenset({"find", "rfind", "count"})
_SELECTING = frozenset({"select", "reject", "selectattr", "rejectattr"})
_PLAIN_KEYS = (nodes.Const, nodes.Slice)
_ARITHMETIC = (nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod)


class Sighting(NamedTuple):
    """One evaluation of a site. `outcome` is None where the site is no test."""

    site: int
    operands: tuple[Value, ...]
    outcome: bool | None


class _Site(NamedTuple):
    shown: nodes.Node  # the whole condition that the site is a part of, else the site itself
    node: nodes.Node
    operands: tuple[int, ...]  # keys of `Watch._values`; none for a bare truth value
    field: str | None  # that it looks up


class Watch(Sandbox):
    """After a rendering, `sightings` holds what it compared. Tests in `forced` are turned."""

    def __init__(self, filters: Mapping[str, Callable[..., object]]) -> None:
        super().__init__()
        self.filters.update(filters)
        self.sites: list[_Site] = []
        self.sightings: dict[Sighting, None] = {}
        self.forced: frozenset[int] = frozenset()
        self.forbidden: list[str] = []  # the names of Python's internals that it reached for
        self.date_formats: dict[str, None] = {}
        self._values: dict[int, object] = {}
        self._selecting = 0
        # A template can ask whether a filter exists, so these must have no name that it can know.
        self._keep_name, self._report_name = (f"f{secrets.token_hex(8)}" for _ in range(2))
        self.filters[self._keep_name] = pass_context(lambda _, *given: self._keep(*given))
        self.filters[self._report_name] = pass_context(lambda _, *given: self._report(*given))

    def watched(self, source: nodes.Template) -> Template:
        with bounded(COMPILE_SECONDS):
            tree = _Wiring(self.sites, self._keep_name, self._report_name).visit(source)
            return self.from_string(tree.set_environment(self))

    def whole_test(self, site: int) -> int | None:
        """The site of the whole condition that `site` is a part of."""
        shown = self.sites[site].shown
        later = range(site, len(self.sites))
        return next(
            (i for i in later if self.sites[i].node is shown and not self.sites[i].operands), None
        )

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # llama.cpp's own engine lets a template change a list, so that is no way to hide from here.
        safe = SandboxedEnvironment.is_safe_attribute(self, obj, attr, value)
        if not safe and not isinstance(obj, Undefined):
            self.forbidden.append(attr)
        return safe

    def call_test(
        self, name: str, value: Any, args: Sequence[Any] | None = None, *more: Any, **named: Any
    ) -> Any:
        """The tests that `select` and its relatives apply to each item."""
        outcome = super().call_test(name, value, args, *more, **named)
        return self._sight(self._selecting, [value, *args], outcome) if args else outcome

    def _keep(self, value: object, key: int) -> object:
        self._values[key] = value
        return value

    def _report(self, value: object, site: int) -> object:
        _, node, keys, field = self.sites[site]
        if not keys:
            return self._sight(site, [value], value, is_test=True)
        operands = [self._values.get(key) for key in keys]
        if isinstance(node, nodes.Filter) and node.name in _SELECTING:
            self._selecting = site
        if field is not None:
            # A field that is not there, such as one of a call's arguments, may be awaited.
            missing = isinstance(value, Undefined) and isinstance(operands[0], dict)
            return self._sight(site, [*operands, field], value) if missing else value
        if isinstance(node, nodes.Call):
            callee = operands[0]
            if isinstance(callee, Clock):
                self.date_formats[str(operands[-1])] = None
            if not isinstance(callee, BuiltinMethodType):
                return value
            operands[0] = callee.__self__
            if site in self.forced and callee.__name__ in _LOCATING:
                value = 1
        return self._sight(site, operands, value)

    def _sight(
        self, site: int, operands: list[object], result: object, is_test: bool = False
    ) -> object:
        outcome = bool(result) if is_test or isinstance(result, bool) else None
        if outcome is not None and site in self.forced:
            result = outcome = not outcome
        self.sightings[Sighting(site, tuple(map(_kept, operands)), outcome)] = None
        return result


def _kept(value: object) -> Value:
    if isinstance(value, str | int):
        return None if isinstance(value, bool) else value
    if isinstance(value, list | tuple | dict):
        return tuple(item for item in value if isinstance(item, str | int)) or None
    return None


class _Wiring(NodeTransformer):
    """Passes each operand through one filter, and each result through another."""

    def __init__(self, sites: list[_Site], keep: str, report: str) -> None:
        self._sites = sites
        self._keep_name = keep
        self._report_name = report
        self._keys = 0
        self._condition: nodes.Node | None = None

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        # Each node is rebuilt, so that the sites can point into the tree as it was written.
        fields = {name: self._field(node, name, value) for name, value in node.iter_fields()}
        wired: Any = type(node)(*fields.values(), lineno=node.lineno)
        keys: list[int] = []

        def keep(operand: nodes.Expr) -> nodes.Expr:
            self._keys += 1
            keys.append(self._keys)
            return _through(self._keep_name, operand, self._keys)

        if isinstance(wired, nodes.Compare):
            wired.expr = keep(wired.expr)
            for operand in wired.ops:
                operand.expr = keep(operand.expr)
        elif isinstance(wired, _ARITHMETIC):
            wired.left, wired.right = keep(wired.left), keep(wired.right)
        elif isinstance(wired, nodes.Getitem) and not isinstance(wired.arg, _PLAIN_KEYS):
            wired.node, wired.arg = keep(wired.node), keep(wired.arg)
        elif _field_of(wired) is not None:
            wired.node = keep(wired.node)
        elif _takes_operands(wired):
            wired.node = keep(wired.node)
            wired.args = list(map(keep, wired.args))
            for keyword in wired.kwargs:
                keyword.value = keep(keyword.value)
        return self._site(node, wired, keys) if keys else wired

    def _field(self, node: nodes.Node, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._field(node, name, item) for item in value]
        if not isinstance(value, nodes.Node):
            return value
        if name in ("call", "filter"):  # of a block, which must keep its own kind of node
            return value
        outer = self._condition
        if name == "test":
            self._condition = value
        wired = self.visit(value)
        if name == "test" or (name == "left" and isinstance(node, nodes.And | nodes.Or)):
            wired = self._site(value, wired, [])
        self._condition = outer
        return wired

    def _site(self, node: nodes.Node, wired: nodes.Expr, keys: list[int]) -> nodes.Expr:
        self._sites.append(_Site(self._condition or node, node, tuple(keys), _field_of(node)))
        return _through(self._report_name, wired, len(self._sites) - 1)


def _field_of(node: nodes.Node) -> str | None:
    match node:
        case nodes.Getattr(attr=field) | nodes.Getitem(arg=nodes.Const(value=str(field))):
            return None if is_format(field) else field
    return None


def _takes_operands(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Test):
        return node.name in _VALUE_TESTS
    if isinstance(node, nodes.Filter):
        return bool(node.node and (node.args or node.kwargs)) and "go_print" not in node.name
    return isinstance(node, nodes.Call)


def _through(name: str, value: nodes.Expr, number: int) -> nodes.Expr:
    return nodes.Filter(value, name, [nodes.Const(number)], [], None, None, lineno=value.lineno)
