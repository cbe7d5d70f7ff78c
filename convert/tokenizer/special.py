"""The tokens that begin a text and end a reply, which four files each have a say in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from convert.families.interface import refuse
from convert.files.layout import CONFIG, GENERATION_CONFIG, SPECIAL_TOKENS, TOKENIZER_CONFIG
from convert.files.limits import as_struct, over_limit
from convert.headers.header import STOP_TOKENS_KEY
from convert.tokenizer.files import AddedToken, TokenizerConfig, read_optional

# Real models list under ten.
MAX_END_TOKENS = 64


class _Ids(Struct, frozen=True):
    """As config.json and generation_config.json give them."""

    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None


def named_tokens(
    folders: Sequence[Path], config: dict[str, Any], opener: str | None
) -> tuple[list[int | str], list[int | str], bool]:
    """Those for the start and for the end, the likeliest first; and whether a start is added."""
    named = read_optional(folders, TOKENIZER_CONFIG, TokenizerConfig)
    mapped = read_optional(folders, SPECIAL_TOKENS, TokenizerConfig)
    # peft never reads an adapter's, which could otherwise cut replies short in a scan alone.
    generation = read_optional(folders[-1:], GENERATION_CONFIG, _Ids)
    subject = f"The model's {CONFIG}"
    # Under a wrapper, they may be given only for the decoder.
    decoder = as_struct(config.get("text_config") or {}, subject, dict[str, Any])
    model = as_struct(decoder | {k: v for k, v in config.items() if v is not None}, subject, _Ids)
    given = (model if generation.eos_token_id is None else generation).eos_token_id
    numbered = given if isinstance(given, list) else [given]
    starts = _plain(opener or named.bos_token or mapped.bos_token, model.bos_token_id)
    ends = _plain(named.eos_token or mapped.eos_token, *numbered)
    return starts, ends, bool(opener or named.add_bos_token)


def special_token_keys(
    folders: Sequence[Path], config: dict[str, Any], ids: dict[str, int], opener: str | None
) -> dict[str, object]:
    named_starts, named_ends, adds_start = named_tokens(folders, config, opener)
    starts, ends = _known(ids, named_starts), _known(ids, named_ends)
    if not ends:
        refuse("no token that ends a reply")
    if len(ends) > MAX_END_TOKENS:
        raise over_limit("The model's list of end tokens", f"{MAX_END_TOKENS} tokens")
    # llama.cpp has room for three end tokens, and makes up a start token if it is given none.
    roles = dict(zip(("eos", "eot", "eom"), ends, strict=False)) | {"bos": (starts or ends)[0]}
    return {
        **{f"tokenizer.ggml.{role}_token_id": number for role, number in roles.items()},
        "tokenizer.ggml.add_bos_token": bool(starts and adds_start),
        STOP_TOKENS_KEY: ends,
    }


def _plain(*tokens: int | str | AddedToken | None) -> list[int | str]:
    return [t.content if isinstance(t, AddedToken) else t for t in tokens if t is not None]


def _known(ids: dict[str, int], tokens: list[int | str]) -> list[int]:
    """The ids of those tokens that the vocabulary has, in order and once each."""
    numbers = (ids.get(token) if isinstance(token, str) else token for token in tokens)
    return list(dict.fromkeys(n for n in numbers if n is not None and 0 <= n < len(ids)))
