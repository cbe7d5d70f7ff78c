"""Starting llama.cpp, and the parts of it that llama-cpp-python does not wrap."""

import ctypes
import re
import sys
from collections import deque
from typing import Any, NamedTuple

import llama_cpp
from llama_cpp._ggml import libggml

_LOG_ERROR = 4
_GPU_KINDS = (1, 2)  # ggml's dedicated and integrated
_errors: deque[str] = deque(maxlen=8)


class Gpu(NamedTuple):
    name: str
    free_bytes: int


def _log(level: int, text: bytes, _: Any) -> None:
    if level == _LOG_ERROR:
        line = text.decode(errors="replace").strip()
        _errors.append(line)
        print(f"error: {line}", file=sys.stderr, flush=True)


_log_callback = llama_cpp.llama_log_callback(_log)


def start() -> None:
    llama_cpp.llama_log_set(_log_callback, ctypes.c_void_p(0))
    llama_cpp.llama_backend_init()


def take_error() -> str:
    """The first error logged since the last call. The later ones only repeat that it failed."""
    first = _errors[0] if _errors else "it gave no reason"
    _errors.clear()
    return first[:300]


def cpu_features() -> tuple[str, ...]:
    return tuple(re.findall(r"(\w+) = 1\b", llama_cpp.llama_print_system_info().decode()))


def gpus() -> list[Gpu]:
    """The GPUs that this build can use, in llama.cpp's order."""
    if not llama_cpp.llama_supports_gpu_offload():
        return []
    from llama_cpp._ctypes_extensions import load_shared_library
    from llama_cpp._ggml import libggml_base_path

    base = load_shared_library("ggml-base", libggml_base_path)
    libggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    base.ggml_backend_dev_description.restype = ctypes.c_char_p
    found = []
    for index in range(libggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(libggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        if base.ggml_backend_dev_type(device) in _GPU_KINDS:
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            base.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            name = base.ggml_backend_dev_description(device).decode(errors="replace")
            found.append(Gpu(name, free.value))
    return found
