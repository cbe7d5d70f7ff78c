"""Quantize an F16 GGUF with llama.cpp's own quantizer."""

import contextlib
import ctypes
import errno
import os
import re
from collections.abc import Callable
from pathlib import Path

import llama_cpp

from convert.errors import UserError
from convert.families.interface import USE_A_GGUF
from convert.model import Quant

# The quantizer has no progress callback, but logs "[  12/ 290] name" for each tensor.
_COUNTER = re.compile(r"\[ *(\d+)/ *(\d+)\]")
# Larger tensors go through in slabs. llama.cpp's own 8 GB would pass the child's cap on memory.
_BUFFER_BYTES = 256 * 2**20


def quantize(source: Path, out: Path, quant: Quant, progress: Callable[[int, int], None]) -> None:
    """`progress` is told how many tensors have been begun, of how many. The last part of `out`
    must be ASCII."""
    last_line = ""

    @llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
    def follow(level: int, text: bytes, data: ctypes.c_void_p) -> None:
        nonlocal last_line
        last_line = text.decode(errors="replace").strip()
        if counter := _COUNTER.match(last_line):
            progress(int(counter[1]), int(counter[2]))

    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quant}")
    params.max_buf_size = _BUFFER_BYTES
    # C++ streams do not say why they failed. Once the file is there, only writing it can fail.
    out.touch()
    whole_source = os.fsencode(source.absolute())
    llama_cpp.llama_log_set(follow, ctypes.c_void_p())
    # On Windows llama.cpp reads the output's path in the local code page, so it gets no folder.
    with contextlib.chdir(out.parent):
        failed = llama_cpp.llama_model_quantize(
            whole_source, out.name.encode("ascii"), ctypes.byref(params)
        )
    llama_cpp.llama_log_set(llama_cpp.llama_log_callback(), ctypes.c_void_p())
    if failed and "iostream" in last_line:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if failed:
        raise UserError(f"llama.cpp could not quantize this model: {last_line}.", USE_A_GGUF)
