"""The tokenizer's files as typed values. Where several folders have a file, the first wins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from convert.families.interface import Unsupported
from convert.files.layout import TOKENIZER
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


class Tokenizer(Struct, frozen=True):
    model: Model
    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None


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
    for folder in folders:
        if (path := folder / TOKENIZER).exists():
            return read_struct(path, "the tokenizer", Tokenizer, MAX_TOKENIZER_BYTES)
    raise Unsupported(
        f"This model has no {TOKENIZER}.",
        "Add the one from the model that it was trained from, or pass a GGUF of it.",
    )


def read_optional(folders: Sequence[Path], name: str, kind: type[T]) -> T:
    """The JSON file `name`, or the defaults of `kind` if no folder has it."""
    path = next((folder / name for folder in folders if (folder / name).exists()), None)
    values = read_json(path, f"the model's {name}") if path else {}
    return as_struct(values, f"The model's {name}", kind)


def steps_of(stage: Step | None) -> list[Step]:
    """A normalizer, pre-tokenizer, post-processor or decoder, as a flat list."""
    if stage is None:
        return []
    if stage.get("type") != "Sequence":
        return [stage]
    lists = as_struct(stage, f"The model's {TOKENIZER}", Stage)
    inner = lists.normalizers + lists.pretokenizers + lists.processors + lists.decoders
    return [step for item in inner for step in steps_of(item)]
