"""A model's keys and tensors under a GGUF's names, whatever files hold them. Read in a child."""

import ctypes
import math
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convert import gpus
from convert.conversion.checkpoint import read_checkpoint
from convert.errors import UserError
from convert.files.layout import CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG
from convert.files.limits import FETCH_AGAIN, quoted
from convert.headers.ggml_types import BLOCKS
from convert.headers.header import PARTS_ARCHITECTURE_KEY, read_layout
from convert.headers.header_reader import TensorPlace
from convert.model import Files
from convert.tokenizer.decoder import rewriting_step
from convert.tokenizer.files import read_optional
from convert.weights.lora import add_product
from convert.weights.tensors import Array, Tensor

EMBEDDING, HEAD = "token_embd.weight", "output.weight"
_FLOAT32 = 0
_INTEGERS = (24, 25, 26, 27, 28)  # and float64: ggml has no decoder for these


class Contents(NamedTuple):
    keys: dict[str, Any]
    tensors: dict[str, Tensor]  # a GGUF's stack of experts is one matrix
    configs: dict[str, Any]  # of a folder: each setting of its JSON files, after the file's name
    rewrites: str | None  # a step by which its tokenizer's decoder changes the text
    unreadable: list[str]  # tensors that hold no floats


class _Traits(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("block", ctypes.c_int64),
        ("interleave", ctypes.c_int64),
        ("bytes", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)),
    )


def read_contents(files: Files) -> Contents:
    folders, unreadable = [Path(each) for each in (files.adapter, files.folder) if each], []
    if files.folder:
        adapter = Path(files.adapter) if files.adapter else None
        architecture, keys, outputs = read_checkpoint(Path(files.folder), adapter)
        keys["general.architecture"] = architecture
        tensors: dict[str, Tensor] = dict(outputs)
    else:
        keys, _ = read_layout(Path(files.gguf[0]), vocabulary=True)
        if files.part:
            keys["general.architecture"] = keys.get(PARTS_ARCHITECTURE_KEY)
        tensors = {n: t for part in files.gguf for n, t in gguf_tensors(Path(part)).items()}
        places = (place for part in files.gguf for place in read_layout(Path(part))[1])
        unreadable = [place.name for place in places if place.name not in tensors]
    for lora in files.loras:
        _apply(Path(lora), tensors)
    configs = {
        f"{name}: {key}": value
        for name in (CONFIG, GENERATION_CONFIG, TOKENIZER_CONFIG)
        for key, value in read_optional(folders, name, dict[str, Any]).items()
    }
    return Contents(keys, tensors, configs, rewriting_step(folders), unreadable)


def gguf_tensors(path: Path) -> dict[str, Tensor]:
    """Without any of a type that llama.cpp cannot turn into floats."""
    tensors = {}
    for place in read_layout(path)[1]:
        if place.kind in BLOCKS and place.kind not in _INTEGERS and min(place.shape, default=0):
            width, *rest = place.shape
            if width % BLOCKS[place.kind][0]:
                raise UserError(f"{path} is damaged at {quoted(place.name)}.", FETCH_AGAIN)
            rows = partial(_rows, path, place) if rest else partial(_values, path, place)
            shape = (math.prod(rest), width) if rest else (width,)
            tensors[place.name] = Tensor(shape, rows, place.kind)
    return tensors


def type_name(kind: int) -> str:
    return str(_traits(kind).name.decode().upper())


def _apply(lora: Path, tensors: dict[str, Tensor]) -> None:
    """As llama.cpp does when it loads one."""
    alpha, parts = read_layout(lora)[0].get("adapter.lora.alpha"), gguf_tensors(lora)
    for name in {part.rpartition(".")[0] for part in parts if ".lora_" in part}:
        a, b, base = parts.get(f"{name}.lora_a"), parts.get(f"{name}.lora_b"), tensors.get(name)
        if a and b and name == EMBEDDING:  # stored the other way round
            a, b = b.transposed(), a
        if not (a and b and base and (b.shape[0], a.shape[-1]) == base.shape):
            raise UserError(
                f"The adapter's {quoted(name)} does not fit its base.",
                "Name the model that it was trained on with --base.",
            )
        scale = alpha / a.shape[0] if isinstance(alpha, float) and alpha else 1.0
        tensors[name] = add_product(base, a, b, scale, embedding=False)


def _values(path: Path, place: TensorPlace, start: int, stop: int) -> Array:
    return _rows(path, place, 0, 1)[0, start:stop]


def _rows(path: Path, place: TensorPlace, start: int, stop: int) -> Array:
    values, size = BLOCKS[place.kind]
    row_bytes = place.shape[0] // values * size
    wanted = (stop - start) * row_bytes
    raw = np.fromfile(path, np.uint8, wanted, offset=place.offset + start * row_bytes)
    if raw.size != wanted:
        raise UserError(f"The model file ({path}) changed while it was read.", FETCH_AGAIN)
    if place.kind == _FLOAT32:
        return raw.view("<f4").reshape(stop - start, -1)
    # llama.cpp's own decoder: the gguf package's lacks some types, and is many times slower.
    if not (decode := _traits(place.kind).to_float):
        raise UserError(f"Weights of the type {type_name(place.kind)} cannot be read.", FETCH_AGAIN)
    floats = np.empty((stop - start, place.shape[0]), np.float32)
    decode(raw.ctypes.data, floats.ctypes.data, floats.size)
    return floats


@cache
def _traits(kind: int) -> Any:
    get = gpus.library("ggml-base").ggml_get_type_traits
    get.restype = ctypes.POINTER(_Traits)
    return get(kind).contents
