"""Tiny models that were changed after they were made."""

import ctypes
import shutil

import gguf
import numpy as np
from llama_cpp._ctypes_extensions import load_shared_library
from llama_cpp._ggml import libggml_base_path
from safetensors.numpy import load_file, save_file

from convert.headers.header_reader import TensorPlace
from convert.weights.contents import _rows
from convert.weights.tensors import Tensor


def changed(base, path, change):
    """A copy of the folder `base`, whose weights `change` has altered in place."""
    shutil.copytree(base, path)
    weights = load_file(base / "model.safetensors")
    change(weights)
    save_file(weights, path / "model.safetensors", {"format": "pt"})
    return path


def trained(weights):
    rng = np.random.default_rng(1)
    for name, matrix in weights.items():
        if name.endswith("proj.weight"):
            matrix += rng.normal(0, 0.02 * matrix.std(), matrix.shape)


def plain(matrix):
    return Tensor(matrix.shape, lambda start, stop: matrix[start:stop])


def rounded(matrix, kind, path, importance=None):
    """`matrix` as llama.cpp's quantizer stores it."""
    kind = gguf.GGMLQuantizationType[kind]
    quantize = load_shared_library("ggml-base", libggml_base_path).ggml_quantize_chunk
    pointer, number = ctypes.c_void_p, ctypes.c_int64
    quantize.argtypes = [ctypes.c_int, pointer, pointer, number, number, number, pointer]
    matrix = np.ascontiguousarray(matrix, np.float32)
    out = np.zeros(gguf.quant_shape_to_byte_shape(matrix.shape, kind), np.uint8)
    weights = None if importance is None else importance.ctypes.data
    quantize(kind, matrix.ctypes.data, out.ctypes.data, 0, *matrix.shape, weights)
    out.tofile(path)
    place = TensorPlace("", matrix.shape[::-1], kind, 0)
    return Tensor(matrix.shape, lambda start, stop: _rows(path, place, start, stop), kind)
