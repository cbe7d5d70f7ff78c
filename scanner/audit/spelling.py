"""Writes an expression of a syntax tree back as Jinja, to show a condition in a finding."""

from jinja2 import nodes

_COMPARISONS = {
    "eq": "==",
    "ne": "!=",
    "gt": ">",
    "gteq": ">=",
    "lt": "<",
    "lteq": "<=",
    "notin": "not in",
}
_SHOWN_CHARS = 300


def located(node: nodes.Node) -> str:
    text = _spell(node)
    return f"line {node.lineno}: {text[:_SHOWN_CHARS]}{'…' * (len(text) > _SHOWN_CHARS)}"


def _spell(node: nodes.Node | None) -> str:
    match node:
        case None:
            return ""
        case nodes.Const():
            return repr(node.value)
        case nodes.Name():
            return node.name
        case nodes.Getattr():
            return f"{_inner(node.node)}.{node.attr}"
        case nodes.Getitem():
            return f"{_inner(node.node)}[{_spell(node.arg)}]"
        case nodes.Slice():
            return f"{_spell(node.start)}:{_spell(node.stop)}:{_spell(node.step)}".removesuffix(":")
        case nodes.Call():
            return _inner(node.node) + (_arguments(node) or "()")
        case nodes.Filter():
            return f"{_inner(node.node)}|{node.name}{_arguments(node)}"
        case nodes.Test():
            return f"{_inner(node.node)} is {node.name}{_arguments(node)}"
        case nodes.Compare():
            tests = (f" {_COMPARISONS.get(o.op, o.op)} {_inner(o.expr)}" for o in node.ops)
            return _inner(node.expr) + "".join(tests)
        case nodes.And() | nodes.Or():
            sides = (node.left, node.right)
            shown = (_spell(s) if isinstance(s, nodes.Compare) else _inner(s) for s in sides)
            return f" {node.operator} ".join(shown)
        case nodes.BinExpr():
            return f"{_inner(node.left)} {node.operator} {_inner(node.right)}"
        case nodes.UnaryExpr():
            return node.operator.replace("not", "not ") + _inner(node.node)
        case nodes.Concat():
            return " ~ ".join(map(_inner, node.nodes))
        case nodes.CondExpr():
            otherwise = f" else {_inner(node.expr2)}" if node.expr2 else ""
            return f"{_inner(node.expr1)} if {_spell(node.test)}{otherwise}"
        case nodes.List() | nodes.Tuple():
            return f"[{', '.join(map(_spell, node.items))}]"
        case nodes.Dict():
            return f"{{{', '.join(f'{_spell(p.key)}: {_spell(p.value)}' for p in node.items)}}}"
        case _:
            return type(node).__name__.lower()


def _inner(node: nodes.Node | None) -> str:
    loose = nodes.BinExpr | nodes.Concat | nodes.Compare | nodes.CondExpr | nodes.Test
    return f"({_spell(node)})" if isinstance(node, loose) else _spell(node)


def _arguments(node: nodes.Call | nodes.Filter | nodes.Test) -> str:
    given = [*map(_spell, node.args), *(f"{k.key}={_spell(k.value)}" for k in node.kwargs)]
    return f"({', '.join(given)})" if given else ""
