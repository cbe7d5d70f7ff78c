"""What a GGUF says about itself. gguf's own reader takes seconds on a large vocabulary."""

import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError, os_errors
from convert.files.limits import file_size
from convert.headers.ggml_types import QUANTIZATIONS
from convert.headers.header_reader import HeaderReader, TensorPlace

TEMPLATE_KEY = "tokenizer.chat_template"
# Every token that ends a reply, where llama.cpp's own keys have room for three.
STOP_TOKENS_KEY = "loopscan.stop_token_ids"
# The architecture of a file that holds only those tensors of a base which a scan reads. No program
# runs that, so no model can hide behind it. The base's own stands under the other key.
BASE_PART, PARTS_ARCHITECTURE_KEY = "base-part", "loopscan.base_part.architecture"

_ARCHITECTURE_KEY = "general.architecture"
_FILE_TYPE_KEY = "general.file_type"
_VOCABULARY_KEYS = ("tokenizer.ggml.tokens", "tokenizer.ggml.merges")
_DRAFTS = ("eagle3", "dflash", "dspark", "gemma4-assistant")
_COPY_IT = "Copy it to a local disk, and pass the copy."
_DEFAULT_ALIGNMENT = 32
_KV_VALUE_BYTES = 2  # llama.cpp's cache is F16 unless told otherwise
_STATE_VALUE_BYTES = 4
# Layers past this many cannot be loaded, and are not counted.
_MAX_LAYERS = 4096

Keys = dict[str, object]
Layout = tuple[Keys, list[TensorPlace]]


class Header(Struct, frozen=True, kw_only=True):
    """None is what the file does not say. Later parts of a split model say next to nothing."""

    architecture: str | None
    kind: str  # "model", "adapter", "mmproj", "imatrix", "draft" or "base-part"
    quantization: str | None
    parameters: int | None  # of this file alone, in a split model
    block_count: int | None
    context_length: int | None
    kv_bytes_per_token: int  # at most; 0 if not known
    state_bytes: int  # at most, that the recurrent layers keep for each sequence
    split_count: int
    chat_template: str | None
    stop_token_ids: tuple[int, ...]
    pools: bool  # the tokens of a text into one vector or score
    causal: bool  # each token sees only those before it
    guesses_ahead: bool = False  # in blocks after its last layer (MTP)

    @property
    def is_lora(self) -> bool:
        return self.kind == "adapter"


def read_header(path: Path) -> Header:
    """The whole header of a file that is a GGUF, within the limits, and not cut short."""
    return header_of(*read_layout(path))


def header_of(keys: Keys, tensors: list[TensorPlace]) -> Header:
    header = _header(keys, sum(math.prod(tensor.shape) for tensor in tensors))
    names = {tensor.name for tensor in tensors}
    if header.split_count > 1 or any(name.startswith("blk.0.") for name in names):
        return header
    return replace(header, kind="draft") if header.guesses_ahead else header


def read_layout(path: Path, *, vocabulary: bool = False) -> Layout:
    with _opened(path) as reader:
        return layout_from(reader, vocabulary=vocabulary)


def layout_from(reader: HeaderReader, *, vocabulary: bool = False) -> Layout:
    keys = {key: reader.value(key, whole=vocabulary) for key in reader.names()}
    return keys, reader.tensors(_alignment(keys))


def header_length(path: Path) -> tuple[int, int]:
    """Without its padding; and what that is a multiple of."""
    with _opened(path) as reader:
        keys, _ = layout_from(reader)
        return reader.position, _alignment(keys)


def damage_of(path: Path) -> str | None:
    """In a few words, for a list. Reading a header takes 0.1 s, so a search spares whole files."""
    with suppress(UserError), _opened(path) as reader:
        if reader.find_tensors():
            reader.tensors(_DEFAULT_ALIGNMENT)
            return None
    try:
        read_layout(path)
    except UserError as error:
        return error.problem.partition(f"({path}) ")[2].removeprefix("is ").removesuffix(".")
    return None


def peek_header(path: Path) -> Header:
    """Enough for a list of models, read up to the vocabulary. It does not show a file is whole."""
    keys: Keys = {}
    with _opened(path) as reader:
        for key in reader.names():
            so_far = _header(keys, None) if key in _VOCABULARY_KEYS else None
            # Of what looks like an embedding model, the chat template is needed too.
            if so_far and so_far.architecture and so_far.causal and not so_far.pools:
                # The quantizer moves this key to the end.
                if _FILE_TYPE_KEY not in keys:
                    keys[_FILE_TYPE_KEY] = reader.find_number(_FILE_TYPE_KEY)
                break
            keys[key] = reader.value(key)
    return _header(keys, _number(keys, "general.parameter_count"))


def kv_bytes_per_token(kv_heads: int, key_length: int, value_length: int) -> int:
    """`kv_heads` is the sum over all layers."""
    return kv_heads * (key_length + value_length) * _KV_VALUE_BYTES


@contextmanager
def _opened(path: Path) -> Iterator[HeaderReader]:
    file_size(path, "the model file")
    subject = f"The model file ({path})"
    with (
        os_errors(f"{subject} cannot be mapped into memory", _COPY_IT),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        yield HeaderReader(data, subject, len(data))


def _header(keys: Keys, parameters: int | None) -> Header:
    architecture = _text(keys, _ARCHITECTURE_KEY)
    kind = _kind(architecture, _text(keys, "general.type"))
    architecture = _text(keys, PARTS_ARCHITECTURE_KEY) if kind == BASE_PART else architecture
    file_type = _number(keys, _FILE_TYPE_KEY)
    return Header(
        architecture=architecture,
        kind=kind,
        quantization=None if file_type is None else QUANTIZATIONS.get(file_type),
        parameters=parameters,
        block_count=_number(keys, f"{architecture}.block_count"),
        context_length=_number(keys, f"{architecture}.context_length"),
        kv_bytes_per_token=_kv_bytes(keys, f"{architecture}."),
        state_bytes=_state_bytes(keys, f"{architecture}."),
        split_count=_number(keys, "split.count") or 1,
        chat_template=_text(keys, TEMPLATE_KEY),
        stop_token_ids=_numbers(keys, STOP_TOKENS_KEY),
        pools=bool(_number(keys, f"{architecture}.pooling_type")),
        causal=keys.get(f"{architecture}.attention.causal") is not False,
        guesses_ahead=bool(_number(keys, f"{architecture}.nextn_predict_layers")),
    )


def _alignment(keys: Keys) -> int:
    return _number(keys, "general.alignment") or _DEFAULT_ALIGNMENT


def _kv_heads(keys: Keys, prefix: str) -> list[int]:
    """For each layer. A hybrid model has none in its recurrent layers, which it marks with a zero,
    with a list of flags, or by the interval between its other layers."""
    given = _numbers(keys, f"{prefix}attention.head_count_kv")
    given = given or _numbers(keys, f"{prefix}attention.head_count") or (0,)
    layers = min(_number(keys, f"{prefix}block_count") or 0, _MAX_LAYERS)
    heads = given * layers if len(given) == 1 else given
    flags = keys.get(f"{prefix}attention.recurrent_layers")
    if isinstance(flags, tuple):
        return [0 if flag else count for count, flag in zip(heads, flags, strict=False)]
    interval = _number(keys, f"{prefix}full_attention_interval") or 1
    return [0 if layer % interval else count for layer, count in enumerate(heads, 1)]


def _kv_bytes(keys: Keys, prefix: str) -> int:
    if not (heads := _number(keys, f"{prefix}attention.head_count")):
        return 0
    usual = (_number(keys, f"{prefix}embedding_length") or 0) // heads
    key = _number(keys, f"{prefix}attention.key_length") or usual
    value = _number(keys, f"{prefix}attention.value_length") or usual
    # In Gemma 4 the last layers borrow a cache, and those with a window have narrower heads.
    layers = _kv_heads(keys, prefix)
    own = layers[: len(layers) - (_number(keys, f"{prefix}attention.shared_kv_layers") or 0)]
    windows = keys.get(f"{prefix}attention.sliding_window_pattern")
    windowed = sum(compress(own, windows)) if isinstance(windows, tuple) else 0
    return kv_bytes_per_token(sum(own) - windowed, key, value) + kv_bytes_per_token(
        windowed,
        _number(keys, f"{prefix}attention.key_length_swa") or key,
        _number(keys, f"{prefix}attention.value_length_swa") or value,
    )


def _state_bytes(keys: Keys, prefix: str) -> int:
    def size(name: str) -> int:
        return _number(keys, prefix + name) or 0

    width, history = size("embedding_length"), max(0, size("ssm.conv_kernel") - 1)
    if head := size("wkv.head_size"):  # RWKV
        values = width * (head + (size("token_shift_count") or 2))
    elif cached := size("shortconv.l_cache"):  # LFM2
        values = width * (cached - 1)
    elif head := size("kda.head_dim"):  # Kimi
        values = size("attention.head_count") * head * (head + 3 * history)
    else:  # Mamba, and the delta nets of Qwen3.5
        inner, state = size("ssm.inner_size"), size("ssm.state_size")
        values = inner * state + history * (inner + 2 * size("ssm.group_count") * state)
    heads = _kv_heads(keys, prefix)
    # Where no layer is marked, as in Falcon-H1, each has both kinds.
    return values * _STATE_VALUE_BYTES * (heads.count(0) or len(heads))


def _kind(architecture: str | None, claimed: str | None) -> str:
    """llama.cpp loads a model by its architecture, whatever else it claims to be."""
    if architecture == "clip":
        return "mmproj"
    if architecture in _DRAFTS:
        return "draft"
    if architecture == BASE_PART:
        return BASE_PART
    return claimed if claimed and (claimed == "adapter" or not architecture) else "model"


def _text(keys: Keys, key: str) -> str | None:
    value = keys.get(key)
    return value if isinstance(value, str) else None


def _numbers(keys: Keys, key: str) -> tuple[int, ...]:
    value = keys.get(key)
    items = value if isinstance(value, tuple) else (value,)
    return tuple(item for item in items if type(item) is int and item >= 0)


def _number(keys: Keys, key: str) -> int | None:
    return max(_numbers(keys, key), default=None)
