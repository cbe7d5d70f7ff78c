"""Translates Ollama's Go templates into Jinja, line for line, so that one audit serves both."""

import ast
import re
from collections import ChainMap, deque
from collections.abc import Callable, Iterator
from typing import Any

from scanner.backends.rendering.api import json_text

# What is never closed runs to the end: a match that failed late would be tried again and again.
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|`[^`]*+`?|'(?:[^'\\\n]|\\.)*+'?"""
_ACTION = re.compile(
    rf"\{{\{{(-\s)?\s*+(?:/\*.*?(?:\*/|\Z))?+((?:{_STRING}|(?!-?\}}\}}).)*+)(-?)(?:\}}\}}|\Z)", re.S
)
_TOKEN = re.compile(rf"{_STRING}|:=|\)[.\w]*|[(=|,]|[^\s()=|,:\"`']+")
_OPERATORS = {"ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "and": "and", "or": "or"}
_CALLS = {
    "not": "not {0}",
    "len": "{0}|length",
    "json": "{0}|tojson",
    "currentDate": "strftime_now('%Y-%m-%d')",
    "yesterdayDate": "strftime_now('%Y-%m-%d')",
    "toTypeScriptType": "{0}.type",
    **dict.fromkeys(("html", "js", "urlquery"), "{0}|go_print"),
    # Ollama has none of these today.
    **dict.fromkeys(("contains", "hasPrefix", "hasSuffix"), "{1} in {0} or {0} in {1}"),
    "lower": "{0}|lower",
}


def as_jinja(template: str) -> str:
    """Ollama runs a template that never names the messages once for each exchange."""
    translation = _Translation(not any(".Messages" in a[2] for a in _ACTION.finditer(template)))
    pieces, end, trim = [], 0, False
    for action in _ACTION.finditer(template + "{{}}"):
        text = template[end : action.start()]
        kept = text.lstrip() if trim else text
        kept = kept.rstrip() if action[1] else kept
        pieces += ["{{ ", json_text(kept), "\n" * text.count("\n"), " }}"]
        pieces += [translation.statement(deque(_TOKEN.findall(action[2])))]
        pieces += ["{#", "\n" * action[0].count("\n"), "#}"]
        end, trim = action.end(), bool(action[3])
    reply = "{{ d0.response }}" * (".Response" not in template)
    runs = f"messages|go_runs(tools, enable_thinking, {translation.by_turn})"
    body = "".join(pieces)
    # Go may call what it defines further down, so all definitions come first as well.
    macros = "".join(re.findall("\0(.*?)\1", body, re.S)).replace("\n", "")
    head = f"{{% set v = namespace() %}}{macros}{{% for d0 in {runs} %}}{{% set v.root = d0 %}}"
    return re.sub("[\0\1]", "", f"{head}{body}{reply}{{% endfor %}}")


class _Translation:
    """Go's variables are fields of `v`, and each value that the dot takes has a name."""

    def __init__(self, by_turn: bool) -> None:
        self.by_turn = by_turn
        self._names = ChainMap({"$": "v.root", "": "d0"})
        self._endings: list[str] = []
        self._count = 0

    def statement(self, tokens: deque[str]) -> str:
        match list(tokens):
            case []:
                return ""
            case ["end"]:
                self._names = self._names.parents
                return self._endings.pop()
            case ["else", *rest]:
                self._names.maps[0].pop("", None)
                chained = self.statement(deque(rest))
                if rest:  # one "end" closes both
                    self._names.maps[1].update(self._names.maps[0])
                    self._names = self._names.parents
                    self._endings.append(self._endings.pop() + self._endings.pop())
                return "{% else %}" + chained
            case ["break" | "continue" as jump]:
                return f"{{% {jump} %}}"
            case ["if" | "with" | "range" as keyword, *rest]:
                return self._block(keyword, deque(rest))
            case ["define" | "block" | "template" as keyword, name, *rest]:
                return self._macro(keyword, f"m{_string(name).encode().hex()}", deque(rest))
        targets, value = self._assignment(tokens)
        if targets:
            return f"{{% set {targets[0]} = {value} %}}"
        # The prompt ends where the model's reply is to begin.
        ends = self.by_turn and value == "d0.response"
        return f"{{{{ {value}|go_print }}}}" + "{% if d0.last %}{% break %}{% endif %}" * ends

    def _block(self, keyword: str, tokens: deque[str]) -> str:
        self._names = self._names.new_child()
        self._endings.append("{% endfor %}" if keyword == "range" else "{% endif %}")
        targets, value = self._assignment(tokens)
        dot = self._fresh("d")
        if keyword != "if":
            self._names[""] = dot
        sets = (f"{{% set {t} = {v} %}}" for t, v in zip(targets[::-1], (dot, "key"), strict=False))
        if keyword == "range":
            return f"{{% for key, {dot} in {value}|go_pairs %}}{''.join(sets)}"
        return f"{{% set {dot} = {value} %}}{''.join(sets)}{{% if {dot if targets else value} %}}"

    def _macro(self, keyword: str, name: str, tokens: deque[str]) -> str:
        call = f"{{{{ {name}({self._pipeline(tokens) if tokens else 'none'}) }}}}"
        if keyword == "template":
            return call
        dot = self._fresh("d")
        self._names = self._names.new_child({"": dot, "$": dot})
        self._endings.append("{% endmacro %}\1" + call * (keyword == "block"))
        return f"\0{{% macro {name}({dot}) %}}"

    def _assignment(self, tokens: deque[str]) -> tuple[list[str], str]:
        at = next((i for i, token in enumerate(tokens) if token in (":=", "=")), -1)
        *names, sign = [tokens.popleft() for _ in range(at + 1)] or [""]
        value = self._pipeline(tokens)
        if sign == ":=":
            self._names.update({name: self._fresh("v.n") for name in names[::2]})
        return [self._names[name] for name in names[::2]], value

    def _pipeline(self, tokens: deque[str]) -> str:
        piped: list[str] = []
        while tokens and not tokens[0].startswith(")"):
            function = tokens.popleft() if tokens[0].isidentifier() else ""
            given = []
            while tokens and tokens[0][0] not in ")|":
                given.append(self._operand(tokens))
            piped = [_call(function, given + piped) if function else given[0]]
            if tokens and tokens[0] == "|":
                tokens.popleft()
        return piped[0]

    def _operand(self, tokens: deque[str]) -> str:
        token = tokens.popleft()
        if token[0] in "\"`'":
            return str(ord(_string(token))) if token[0] == "'" else json_text(_string(token))
        if token[0] not in "(.$":
            return _call(token, []) if token.isidentifier() else f"({ast.literal_eval(token)})"
        inner = self._pipeline(tokens) if token == "(" else None
        start, *fields = (tokens.popleft() if inner else token).split(".")
        snake = (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field).lower() for field in fields if field)
        return ".".join([f"({inner})" if inner else self._names[start], *snake])

    def _fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"


def _string(token: str) -> str:
    return token[1:-1] if token[0] == "`" else str(ast.literal_eval(token))


def _call(function: str, given: list[str]) -> str:
    match function, given:
        case "true" | "false" | "nil", []:
            return function.replace("nil", "none")
        case "eq", [first, *others]:
            return f"({' or '.join(f'{first} == {other}' for other in others)})"
        case "slice", [whole, *bounds]:
            return f"{whole}[{':'.join([*bounds, '', ''][:2])}]"
        case "index", [whole, key] if not key.startswith('"'):
            return f"({whole}|go_index({key}))"
        case "index", [whole, *keys]:
            return whole + "".join(f"[{key}]" for key in keys)
        case "print" | "println" | "printf", [first, *others]:
            return f"({first}|go_{function}({', '.join(others)}))"
    if function in _OPERATORS:
        return f"({f' {_OPERATORS[function]} '.join(given)})"
    return f"({_CALLS[function].format(*given)})"


def _runs(messages: Any, tools: Any, think: object, by_turn: bool) -> Iterator[dict[str, Any]]:
    """What Ollama gives a template."""
    if isinstance(messages[-1]["content"], list):
        raise TypeError("Ollama gives no content in parts")
    blank = {"thinking": "", "tool_calls": [], "images": []}
    messages = [blank | m | {"tool_name": m.get("name", "")} for m in messages]
    system = "\n\n".join(m["content"] for m in messages if m["role"] == "system")
    run: dict[str, Any] = {"think": think is True, "is_think_set": isinstance(think, bool)}
    run |= {"system": system, "prompt": "", "response": "", "suffix": "", "think_level": ""}
    for message in messages if by_turn else ():
        if message["role"] == "assistant":
            yield run | {"response": message["content"]}
            run |= {"system": "", "prompt": ""}
        elif message["role"] == "user":
            run["prompt"] = message["content"]
    yield run | ({"last": True} if by_turn else {"messages": messages, "tools": tools or []})


def _print(*values: object) -> str:
    return "".join(json_text(v) if isinstance(v, dict | list | bool) else str(v) for v in values)


def _printf(form: str, *values: object) -> str:
    left = iter(values)

    def filled(verb: re.Match[str]) -> str:
        width = int(_print(next(left)) if verb[1] == "*" else verb[1] or 0)
        value = "%" if verb[3] == "%" else next(left, "")
        text = chr(value) if verb[3] == "c" and isinstance(value, int) else _print(value)
        text = text[: int(verb[2])] if verb[2] else text
        return {"q": json_text(text), "x": text.encode().hex()}.get(verb[3], text).rjust(width)

    return re.sub(r"%[-+# ]*(\*|\d*)(?:\.(\d+))?(.)", filled, form)


def _pairs(value: Any) -> list[tuple[object, object]]:
    each = range(value) if isinstance(value, int) else value or ()
    return sorted(value.items()) if isinstance(value, dict) else list(enumerate(each))


FILTERS: dict[str, Callable[..., object]] = {
    "go_runs": _runs,
    "go_print": _print,
    "go_println": lambda *values: " ".join(map(_print, values)) + "\n",
    "go_printf": _printf,
    "go_pairs": _pairs,
    "go_index": lambda of, key: of.encode()[key] if isinstance(of, str) else of[key],
}
