"""What differs besides the weights: the metadata, the chat template and the tokenizer."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from gguf import TokenType
from gguf.vocab import bytes_to_unicode

from convert.headers.header import TEMPLATE_KEY
from convert.model import Copy
from scanner.records.diff import Setting

_TOKENS, _TYPES = "tokenizer.ggml.tokens", "tokenizer.ggml.token_type"
_SCORES = "tokenizer.ggml.scores"
_TABLES = {
    _TOKENS: "the list of tokens",
    _TYPES: "which tokens are special",
    "tokenizer.ggml.merges": "the rules that join them",
    _SCORES: "the scores that join them",
}
_PADDING = re.compile(r"\[PAD\d+\]")  # stands for a row of the embedding that no token has
# These say how a file was stored, or are compared in another way.
_LEFT_OUT = re.compile(
    r"general\.(file_type|quantization_version|alignment)|(split|quantize|loopscan)\..*"
    r"|tokenizer\.(chat_template|huggingface.*|ggml\.(tokens|token_type|merges|scores))"
    r"|.*\.json: (chat_template|added_tokens_decoder|transformers_version|_name_or_path)"
)
_CREDITS = re.compile(r"general\.(?!sampling\.|architecture).*")  # no folder has a place for these
MOST_LISTED, _LONGEST = 200, 300

Keys = Mapping[str, Any]


def tokens_of(keys: Keys) -> Sequence[str]:
    tokens = keys.get(_TOKENS)
    listed = [str(token) for token in tokens] if isinstance(tokens, tuple | list) else []
    while listed and _PADDING.fullmatch(listed[-1]):
        listed.pop()
    return listed


def token_texts(keys: Keys) -> list[str]:
    """What each token reads as in a prompt; "" for a control token or part of a character."""
    tokens, kinds = tokens_of(keys), keys.get(_TYPES)
    texts = [token.replace("\N{LOWER ONE EIGHTH BLOCK}", " ") for token in tokens]
    if keys.get("tokenizer.ggml.model") == "gpt2" and texts == tokens:
        as_bytes = {ord(shown): byte for byte, shown in bytes_to_unicode().items()}
        spelt = (token.translate(as_bytes).encode("latin-1", "ignore") for token in tokens)
        texts = [each.decode(errors="replace") for each in spelt]
    if not isinstance(kinds, tuple | list) or len(kinds) < len(texts):
        kinds = [TokenType.NORMAL] * len(texts)
    plain = (TokenType.NORMAL, TokenType.USER_DEFINED)
    return [
        text if kind in plain and "\N{REPLACEMENT CHARACTER}" not in text else ""
        for text, kind in zip(texts, kinds, strict=False)
    ]


def new_tokens(model: Keys, base: Keys) -> dict[int, str]:
    old = tokens_of(base)
    return {at: token for at, token in enumerate(tokens_of(model)) if old[at : at + 1] != [token]}


def changed_tables(model: Keys, base: Keys, *, both_gguf: bool) -> tuple[str, ...]:
    """Converters differ in the scores that they work out from safetensors."""

    def table(keys: Keys, key: str) -> list[object]:
        values = list(keys[key]) if isinstance(keys.get(key), tuple | list) else []
        return values if key.endswith("merges") else values[: len(tokens_of(keys))]

    compared = (key for key in _TABLES if both_gguf or key != _SCORES)
    return tuple(_TABLES[key] for key in compared if table(model, key) != table(base, key))


def changed_settings(model: Keys, base: Keys, *, same_format: bool) -> tuple[Setting, ...]:
    ours, theirs = (_with_defaults(keys) for keys in (model, base))
    changed = (
        Setting(key[:_LONGEST], _shown(base.get(key)), _shown(model.get(key)))
        for key in sorted(model.keys() | base.keys())
        if not (_LEFT_OUT.fullmatch(key) or _alike(ours.get(key), theirs.get(key)))
        if same_format or not _CREDITS.fullmatch(key) or (key in model and key in base)
    )
    return tuple(changed)[:MOST_LISTED]


def changed_template(
    model: Keys, base: Keys, copies: Sequence[Copy] = (), bases: Sequence[Copy] = ()
) -> tuple[str, ...]:
    """Of the template that a scan runs, and then of each copy that only one of the two has."""
    new, old = (str(keys.get(TEMPLATE_KEY) or "").strip() for keys in (model, base))
    lines = _changed_lines(new, old)
    ours, theirs = ({each.where: _text_of(each) for each in c} for c in (copies, bases))
    for where, text in ours.items():
        if text not in (new, *theirs.values()):
            changed = _changed_lines(text, theirs.get(where, old)) or ["+ (all of it)"]
            lines += [f"{line[0]} in {where}:{line[1:]}" for line in changed]
    gone = (w for w, text in theirs.items() if text not in (old, *ours.values()) and w not in ours)
    lines += [f"- {where}" for where in gone]
    return tuple(line[:_LONGEST] for line in lines[:MOST_LISTED])


def has_other_templates(model: Keys, copies: Sequence[Copy]) -> bool:
    """Beside the one that a scan runs."""
    return any(_text_of(each) != str(model.get(TEMPLATE_KEY) or "").strip() for each in copies)


def _changed_lines(new: str, old: str) -> list[str]:
    """Many templates are one long line, so they are also cut after each tag."""
    ours, theirs = (dict.fromkeys(re.split(r"(?<=%\})|\n", text)) for text in (new, old))
    added = [f"+ {line.strip()}" for line in ours if line.strip() and line not in theirs]
    gone = [f"- {line.strip()}" for line in theirs if line.strip() and line not in ours]
    return [*added, *gone] or ["+ (the same lines, in another order or number)"] * (new != old)


def _text_of(copy: Copy) -> str:
    said = (f"{message.role}: {message.content}" for message in copy.messages)
    return "\n".join(filter(None, (copy.template, copy.go_template, copy.system, *said))).strip()


def _with_defaults(keys: Keys) -> Keys:
    """Converters differ in whether they write out what llama.cpp would work out by itself."""
    own = keys.get("general.architecture")
    width, heads = (keys.get(f"{own}.{k}") for k in ("embedding_length", "attention.head_count"))
    head = width // heads if isinstance(width, int) and isinstance(heads, int) and heads else None
    sizes = ("attention.key_length", "attention.value_length", "rope.dimension_count")
    usual = dict.fromkeys(sizes, keys.get(f"{own}.{sizes[0]}", head))
    usual |= {"vocab_size": len(keys.get(_TOKENS) or ())}
    return {**{f"{own}.{key}": value for key, value in usual.items()}, **keys}


def _alike(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float | int):
        return math.isclose(first, second, rel_tol=1e-6)  # a GGUF holds 32 bits
    return _shown(first, None) == _shown(second, None)


def _shown(value: object, longest: int | None = _LONGEST) -> str | None:
    listed = list(value) if isinstance(value, tuple) else value
    return None if value is None else str(listed)[:longest]
