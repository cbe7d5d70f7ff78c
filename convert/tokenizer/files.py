"""The tokenizer's files as typed values. Where several folders have a file, the first wins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from convert.families.interface import Unsupported
from convert.files.layout import TOKENIZER, TOKENIZER_CONFIG
from convert.files.limits import MAX_TOKENIZER_BYTES, as_struct, read_json, read_struct

T = TypeVar("T")

TokenId = Annotated[int, Meta(ge=0)]
Step = dict[str, Any]


class AddedToken(Struct, frozen=True):
    content: str
    id: TokenId = 0
    special: bool = False
    normalized: bool = False
    rstrip: bool = False


class Model(Struct, frozen=True):
    type: str = "BPE"
    vocab: dict[str, TokenId] | list[Any] = {}  # a list in kinds other than BPE
    merges: list[str | tuple[str, str]] = []
    byte_fallback: bool = False
    ignore_merges: bool = False
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


class Stage(Struct, frozen=True):
    """One of these lists holds the steps of one stage of a tokenizer."""

    normalizers: list[Step] = []
    pretokenizers: list[Step] = []
    processors: list[Step] = []
    decoders: list[Step] = []


class Outline(Struct, frozen=True, kw_only=True):
    """tokenizer.json without its vocabulary, which is most of it."""

    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None
    decoder: Step | None = None


class Tokenizer(Outline, frozen=True, kw_only=True):
    model: Model


class NamedTemplate(Struct, frozen=True):
    name: str
    template: str


class TokenizerConfig(Struct, frozen=True):
    """tokenizer_config.json. special_tokens_map.json and chat_template.json are subsets of it."""

    bos_token: str | AddedToken | None = None
    eos_token: str | AddedToken | None = None
    add_bos_token: bool | None = None
    added_tokens_decoder: dict[TokenId, AddedToken] = {}
    chat_template: str | list[NamedTemplate] | dict[str, str] | None = None


def read_tokenizer(folders: Sequence[Path]) -> Tokenizer:
    if path := _first(folders, TOKENIZER):
        return read_struct(path, "the tokenizer", Tokenizer, MAX_TOKENIZER_BYTES)
    raise Unsupported(
        f"This model has no {TOKENIZER}.",
        "Add the one from the model that it was trained from, or pass a GGUF of it.",
    )


def read_outline(folders: Sequence[Path]) -> Outline:
    path = _first(folders, TOKENIZER)
    return read_struct(path, "the tokenizer", Outline, MAX_TOKENIZER_BYTES) if path else Outline()


def read_optional(folders: Sequence[Path], name: str, kind: type[T]) -> T:
    """The JSON file `name`, or the defaults of `kind` if no folder has it."""
    path = _first(folders, name)
    values = read_json(path, f"the model's {name}") if path else {}
    return as_struct(values, f"The model's {name}", kind)


def added_tokens(tokenizer: Outline, folders: Sequence[Path]) -> list[AddedToken]:
    """transformers adds those of the config to those of the tokenizer."""
    config = read_optional(folders, TOKENIZER_CONFIG, TokenizerConfig)
    listed = [replace(token, id=number) for number, token in config.added_tokens_decoder.items()]
    return list({token.id: token for token in listed + tokenizer.added_tokens}.values())


def opener_of(tokenizer: Outline) -> str | None:
    """The token that the tokenizer itself puts before every text."""
    for step in steps_of(tokenizer.post_processor):
        match step.get("type"), step.get("single"):
            case "TemplateProcessing", [{"SpecialToken": {"id": str(text)}}, *_]:
                return text
    return None


def steps_of(stage: Step | None) -> list[Step]:
    """A normalizer, pre-tokenizer, post-processor or decoder, as a flat list."""
    if stage is None:
        return []
    if stage.get("type") != "Sequence":
        return [stage]
    lists = as_struct(stage, f"The model's {TOKENIZER}", Stage)
    inner = lists.normalizers + lists.pretokenizers + lists.processors + lists.decoders
    return [step for item in inner for step in steps_of(item)]


def _first(folders: Sequence[Path], name: str) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).exists()), None)
