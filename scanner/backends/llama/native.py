"""Starting llama.cpp, and reading what it says."""

import ctypes
import re
import sys
from collections import deque
from typing import Any

import llama_cpp

_LOG_ERROR = 4
_errors: deque[str] = deque(maxlen=8)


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
