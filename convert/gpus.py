"""The GPUs that the installed llama.cpp can use. llama-cpp-python does not wrap this part of it."""

import ctypes
import functools
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from convert.children.child import Child
from convert.children.parent import Parent

START_SECONDS = 60  # a GPU driver can take many seconds to start
_DEDICATED, _INTEGRATED = 1, 2  # ggml's kinds of device
_CPU_LIBRARIES = ("ggml-base", "ggml-blas", "ggml-cpu")


class Gpu(NamedTuple):
    name: str
    free_bytes: int
    total_bytes: int
    shared: bool  # Its memory is the processor's, so the two do not add up.


def gpus() -> list[Gpu]:
    """The first is the one that llama.cpp picks: an integrated GPU only if there is no other.

    This loads the drivers, so only a child may call it.
    """
    ggml, base = library("ggml"), library("ggml-base")
    ggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    base.ggml_backend_dev_description.restype = ctypes.c_char_p
    found = []
    for index in range(ggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        if (kind := base.ggml_backend_dev_type(device)) in (_DEDICATED, _INTEGRATED):
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            base.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            name = base.ggml_backend_dev_description(device).decode(errors="replace")
            # Metal calls Apple's GPUs dedicated.
            shared = kind == _INTEGRATED or sys.platform == "darwin"
            found.append((kind, Gpu(name, free.value, total.value, shared)))
    return [gpu for _, gpu in sorted(found, key=lambda pair: pair[0])]


@functools.cache
def card() -> Gpu | None:
    """The GPU that a scan would use, if it has memory of its own, as it was when first asked."""
    backends = [path.name for path in _library_folder().glob("*ggml-*")]
    if all(any(known in name for known in _CPU_LIBRARIES) for name in backends):
        return None  # which saves most people the start of a child
    # If the child fails, the scan meets the same fault, and reports it.
    found: list[Gpu] | None = Child(f"{__name__}:serve").answer(list[Gpu], START_SECONDS)
    return found[0] if found and not found[0].shared else None


def serve(parent: Parent) -> None:
    parent.send(gpus())


def _library_folder() -> Path:
    if moved := os.environ.get("LLAMA_CPP_LIB_PATH"):
        return Path(moved)
    package = find_spec("llama_cpp")
    return Path((package and package.origin) or "").parent / "lib"


@functools.cache
def library(name: str) -> Any:
    from llama_cpp._ctypes_extensions import load_shared_library

    return load_shared_library(name, _library_folder())
