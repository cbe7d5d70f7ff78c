"""The token list of a GGUF, with each token's type, and the merges or scores that build it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gguf import TokenType

from convert.errors import UserError
from convert.families.interface import refuse
from convert.files.layout import TOKENIZER
from convert.files.limits import FETCH_AGAIN, MAX_VOCABULARY, over_limit
from convert.tokenizer.files import AddedToken, Tokenizer, added_tokens, opener_of, read_tokenizer
from convert.tokenizer.special import special_token_keys
from convert.tokenizer.splitting import SPACE_MARK, byte_level_name, space_prefix

_BYTE_TOKENS = frozenset(f"<0x{byte:02X}>" for byte in range(256))
# llama.cpp strips the space after special tokens only in a model named phi3, which must have these.
_PHI3_TOKENS = frozenset(("<unk>", "<s>", "</s>", "<|endoftext|>"))


def tokenizer_keys(folders: Sequence[Path], config: dict[str, Any], size: int) -> dict[str, object]:
    """The vocabulary is padded or trimmed to the `size` rows of the embedding."""
    if size > MAX_VOCABULARY:
        raise over_limit("The model's vocabulary", f"{MAX_VOCABULARY:,} tokens")
    tokenizer = read_tokenizer(folders)
    added = added_tokens(tokenizer, folders)
    tokens, types = _token_list(tokenizer, added, size)
    ids = {token: number for number, token in enumerate(tokens)}
    if len(ids) < size:
        raise UserError(f"The model's {TOKENIZER} gives one token two ids.", FETCH_AGAIN)
    encode = _sentencepiece if tokenizer.model.byte_fallback else _byte_level
    specific = encode(tokenizer, ids) | {"tokens": tokens, "token_type": types}
    keys = {f"tokenizer.ggml.{key}": value for key, value in specific.items()}
    if ids.keys() >= _PHI3_TOKENS and any(token.rstrip for token in added):
        keys["general.name"] = "phi3"
    return keys | special_token_keys(folders, config, ids, opener_of(tokenizer))


def _token_list(
    tokenizer: Tokenizer, added: list[AddedToken], size: int
) -> tuple[list[str], list[int]]:
    model = tokenizer.model
    affixes = model.continuing_subword_prefix or model.end_of_word_suffix
    if model.type != "BPE" or isinstance(model.vocab, list) or affixes:
        refuse("a tokenizer that is not plain BPE")
    tokens = [f"[PAD{number}]" for number in range(size)]
    types = [TokenType.UNUSED.value] * size
    for text, number in model.vocab.items():
        if number < size:
            is_byte = model.byte_fallback and text in _BYTE_TOKENS
            tokens[number], types[number] = text, TokenType.BYTE if is_byte else TokenType.NORMAL
    for token in added:
        if token.id < size and types[token.id] != TokenType.BYTE:
            tokens[token.id], types[token.id] = _typed(token, model.byte_fallback)
    return tokens, types


def _typed(token: AddedToken, marks_spaces: bool) -> tuple[str, TokenType]:
    if token.special:
        return token.content, TokenType.CONTROL
    if not marks_spaces or SPACE_MARK not in token.content:
        return token.content, TokenType.USER_DEFINED
    # llama.cpp matches and prints an added token as it is spelt, mark included. Gemma's runs of
    # marks are reached by merges; a normalized token stands for the same text with real spaces.
    if token.normalized:
        return token.content.replace(SPACE_MARK, " "), TokenType.USER_DEFINED
    return token.content, TokenType.NORMAL


def _merges(tokenizer: Tokenizer, ids: dict[str, int]) -> list[str]:
    """Stored as strings or as pairs. Those that build a trimmed token are left out."""
    spelt = (item if isinstance(item, str) else " ".join(item) for item in tokenizer.model.merges)
    merges = [merge for merge in spelt if merge.replace(" ", "", 1) in ids]
    if not merges:
        refuse("a tokenizer with no merges")
    return merges


def _byte_level(tokenizer: Tokenizer, ids: dict[str, int]) -> dict[str, object]:
    return _bpe(byte_level_name(tokenizer), _merges(tokenizer, ids))


def _bpe(name: str, merges: list[str]) -> dict[str, object]:
    return {"model": "gpt2", "pre": name, "merges": merges, "clean_spaces": False}


def _sentencepiece(tokenizer: Tokenizer, ids: dict[str, int]) -> dict[str, object]:
    if not ids.keys() >= _BYTE_TOKENS:
        refuse("a tokenizer that cannot spell every byte")
    prefix, merges = space_prefix(tokenizer), _merges(tokenizer, ids)
    # llama.cpp's SentencePiece puts a space after every special token or after none. Its BPE has a
    # mode for a space at the start alone, which is exact unless a merge spans the end of a line.
    if prefix == "first" and not any("\n" in merge and merge.strip("\n ") for merge in merges):
        return _bpe("sarvam-moe", merges) | {"metaspace.prepend_scheme": prefix}
    scores = [-float(len(merges))] * len(ids)
    for rank, merge in reversed(list(enumerate(merges))):
        scores[ids[merge.replace(" ", "", 1)]] = -float(rank)
    keys = {"model": "llama", "scores": scores, "add_space_prefix": prefix != "never"}
    unknown = ids.get(tokenizer.model.unk_token or "")
    return keys if unknown is None else keys | {"unknown_token_id": unknown}
