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
from convert.tokenizer.vocabulary import Vocabulary

# Real models list under ten.
MAX_END_TOKENS = 64


class _Ids(Struct, frozen=True):
    """As config.json and generation_config.json give them."""

    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def ends(self) -> list[int | None]:
        ends = self.eos_token_id
        return list(ends) if isinstance(ends, list) else [ends]


def special_token_keys(
    folders: Sequence[Path], config: dict[str, Any], vocabulary: Vocabulary
) -> dict[str, object]:
    named = read_optional(folders, TOKENIZER_CONFIG, TokenizerConfig)
    mapped = read_optional(folders, SPECIAL_TOKENS, TokenizerConfig)
    # peft never reads an adapter's, which could otherwise cut replies short in a scan alone.
    generation = read_optional(folders[-1:], GENERATION_CONFIG, _Ids)
    subject = f"The model's {CONFIG}"
    # Under a wrapper, they may be given only for the decoder.
    decoder = as_struct(config.get("text_config") or {}, subject, dict[str, Any])
    model = as_struct(decoder | {k: v for k, v in config.items() if v is not None}, subject, _Ids)
    numbered = generation.ends if generation.eos_token_id is not None else model.ends
    ends = _known(vocabulary, named.eos_token or mapped.eos_token, *numbered)
    if not ends:
        refuse("no token that ends a reply")
    if len(ends) > MAX_END_TOKENS:
        raise over_limit("The model's list of end tokens", f"{MAX_END_TOKENS} tokens")
    opener = vocabulary.opener or named.bos_token or mapped.bos_token
    starts = _known(vocabulary, opener, model.bos_token_id)
    adds_start = bool(starts and (vocabulary.opener or named.add_bos_token))
    # llama.cpp has room for three end tokens, and makes up a start token if it is given none.
    roles = dict(zip(("eos", "eot", "eom"), ends, strict=False)) | {"bos": (starts or ends)[0]}
    return {
        **{f"tokenizer.ggml.{role}_token_id": number for role, number in roles.items()},
        "tokenizer.ggml.add_bos_token": adds_start,
        STOP_TOKENS_KEY: ends,
    }


def _known(vocabulary: Vocabulary, *tokens: int | str | AddedToken | None) -> list[int]:
    """The ids of those tokens that the vocabulary has, in order and once each."""
    plain = (token.content if isinstance(token, AddedToken) else token for token in tokens)
    ids = (vocabulary.ids.get(token) if isinstance(token, str) else token for token in plain)
    size = len(vocabulary.ids)
    return list(dict.fromkeys(n for n in ids if n is not None and 0 <= n < size))
