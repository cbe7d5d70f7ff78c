"""The tokens that a template may write, read without building a tokenizer, and so of any kind."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from convert.tokenizer.files import added_tokens, opener_of, read_outline
from convert.tokenizer.special import named_tokens

_UNKNOWN, _CONTROL = 2, 3  # GGUF's types of token
# llama.cpp's ids for the start and the end, where a file names none, by its kind of tokenizer.
_USUAL_IDS = {"llama": (1, 2), "gpt2": (11, 11)}


class Markup(NamedTuple):
    bos: str
    eos: str
    control_tokens: frozenset[str]


def markup_in_gguf(keys: Mapping[str, object]) -> Markup:
    """`keys` were read with the vocabulary."""

    def listed(name: str) -> tuple[object, ...]:
        value = keys.get(f"tokenizer.ggml.{name}")
        return value if isinstance(value, tuple) else ()

    def token(role: str, usual: int | None = None) -> str:
        number = keys.get(f"tokenizer.ggml.{role}_token_id", usual)
        return str(tokens[number]) if isinstance(number, int) and 0 <= number < len(tokens) else ""

    tokens = listed("tokens")
    start, end = _USUAL_IDS.get(str(keys.get("tokenizer.ggml.model")), (None, None))
    typed = zip(tokens, listed("token_type"), strict=False)
    control = frozenset(str(text) for text, kind in typed if text and kind in (_UNKNOWN, _CONTROL))
    return Markup(token("bos", start), token("eos", end), control)


def markup_in_folders(folders: Sequence[Path], config: dict[str, Any]) -> Markup:
    """As conversion would write it, but that an id is known only if it is an added token's."""
    outline = read_outline(folders)
    added = added_tokens(outline, folders)
    texts = {token.id: token.content for token in added}

    def first(tokens: Sequence[int | str]) -> str:
        return next(filter(None, (t if isinstance(t, str) else texts.get(t) for t in tokens)), "")

    starts, ends, _ = named_tokens(folders, config, opener_of(outline))
    control = frozenset(token.content for token in added if token.special and token.content)
    return Markup(first(starts) or first(ends), first(ends), control)
