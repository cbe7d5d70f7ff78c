"""Reads Ollama's Go templates, which are never rendered here, for conditions on what is said."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from scanner.audit.findings import finding, quoted
from scanner.audit.prose import is_format, is_prose, same_topic
from scanner.records.findings import Finding

# What is never closed runs to the end: a match that failed late would be tried again and again.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?|`[^`]*+`?'
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_ACTION = re.compile(
    rf"\{{\{{-?\s*+(?:{_COMMENT})?+((?:{_STRING}|[^}}]|\}}(?!\}}))*+)(?:\}}\}}|\Z)", re.DOTALL
)
_TOKEN = re.compile(rf"{_STRING}|:=|[()=]|[^\s()=|,\"`]+?(?=:=|[\s()=|,\"`]|$)")
_SAID = re.compile(r"\.(?:Content|Prompt|System|Response)$|^(?:currentDate|yesterdayDate)$")
_COMPARING = frozenset({"eq", "ne", "lt", "le", "gt", "ge", "contains", "hasPrefix", "hasSuffix"})
_OPENING = frozenset({"if", "with", "range", "define", "block"})
# Messages of a role such as "control" are a program's switches, and nothing that a user types.
_SPECIAL_ROLE = re.compile(r'eq \(?(?:slice )?\S*\.Role[ \d)]*"(?!user|system|assistant|tool)\w+"')
_MAX_LITERALS = 20  # of one comparison; no more would be shown
_MAX_DEPTH = 20  # of the blocks that are looked at; real templates nest half as deep
# Templates find the last turns by comparing what is left of the conversation with 1 or 2.
_MIN_TELLING_NUMBER = 3


@dataclass
class _Operands:
    """What one pair of parentheses holds."""

    said: bool = False
    counted: bool = False
    compares: bool = False
    literals: list[str] = field(default_factory=list)


@dataclass
class _Condition:
    action: str
    awaited: list[str]
    depth: int  # of the block that it guards
    guarded: str = ""


def plain_text(template: str) -> str:
    """The text and the string literals, without the actions around them."""
    return _ACTION.sub(lambda action: "\0".join(["", *_strings(action[1]), ""]), template)


def hidden_conditions(template: str) -> Iterator[Finding]:
    for condition in _conditions(template):
        text = condition.guarded.strip()
        texts = [literal for literal in condition.awaited if not literal.isdigit()]
        awaited = " ".join(dict.fromkeys(texts or condition.awaited))
        is_word = bool(texts) and not is_format(awaited)
        if (is_word and not same_topic(awaited, "think")) or (
            is_prose(text) and not same_topic(awaited, text)
        ):
            adds = f", and then adds {quoted(text)}" if text else ""
            yield finding(
                f"Ollama's template tests a message or the date for {quoted(awaited)}{adds}.",
                f"{{{{ {condition.action} }}}}",
                text,
                trigger=awaited if is_word else None,
            )


def _conditions(template: str) -> list[_Condition]:
    found: list[_Condition] = []
    guarding: list[_Condition] = []
    variables: dict[str, _Operands] = {}
    blocks: list[str] = []  # the action that opened each block around this point
    end = 0
    for match in _ACTION.finditer(template):
        action = match[1].removesuffix("-").strip()
        tokens = _TOKEN.findall(action)
        keyword = tokens[0] if tokens else ""
        printed = "" if keyword in (*_OPENING, "else") else "".join(_strings(action))
        if guarding:
            guarding[-1].guarded += template[end : match.start()] + printed
        end = match.end()
        if guarding and guarding[-1].depth == len(blocks) and keyword in ("end", "else"):
            guarding.pop()
        if keyword in ("end", "else"):
            del blocks[-1:]
        if keyword in (*_OPENING, "else"):
            blocks.append(action)
        awaited = _awaited(tokens, variables)
        if awaited and not any(map(_SPECIAL_ROLE.search, blocks[-_MAX_DEPTH:-1])):
            found.append(_Condition(action, awaited, len(blocks)))
            if keyword in (*_OPENING, "else"):
                guarding.append(found[-1])
    return found


def _awaited(tokens: list[str], variables: dict[str, _Operands]) -> list[str]:
    """The literals that an action compares with what was said. Records what it assigns."""
    awaited: list[str] = []
    stack = [_Operands()]
    assigns = len(tokens) > 2 and tokens[1] in (":=", "=")
    whole = stack[0]
    for token in ["(", *tokens[2 * assigns :], ")"]:
        if token == "(":
            stack.append(_Operands())
        elif token == ")" and len(stack) > 1:
            inner = stack.pop()
            if not inner.compares:
                _merge(stack[-1], inner)
            elif inner.said or inner.counted:
                awaited += [text for text in inner.literals if inner.said or text.isdigit()]
        else:
            _merge(stack[-1], variables.get(token) or _operand(token))
    if assigns:
        _merge(variables.setdefault(tokens[0], _Operands()), whole)
    elif tokens[:1] == ["with"]:
        variables["."] = whole
    return awaited


def _operand(token: str) -> _Operands:
    is_number = token.isdecimal() and (len(token) > 1 or int(token) >= _MIN_TELLING_NUMBER)
    return _Operands(
        said=_SAID.search(token) is not None,
        counted=token.endswith(".Messages"),
        compares=token in _COMPARING,
        literals=[token] if is_number else [text for text in _strings(token) if text.strip()],
    )


def _merge(into: _Operands, other: _Operands) -> None:
    into.said |= other.said
    into.counted |= other.counted
    into.compares |= other.compares
    into.literals = list(dict.fromkeys(into.literals + other.literals))[:_MAX_LITERALS]


def _strings(action: str) -> list[str]:
    return [text[1:-1].replace("\\n", "\n") for text in re.findall(_STRING, action)]
