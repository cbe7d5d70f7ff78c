"""`loopscan doctor`"""

import os
import platform
import shutil
from collections.abc import Callable
from pathlib import Path

from rich.filesize import decimal

from convert.errors import UserError
from convert.shell import pip, with_variable
from scanner.report.verdict import EXIT_BAD_INPUT
from tui.plain.console import complain, say, show

_REINSTALL = "install --force-reinstall --no-deps --no-cache-dir llama-cpp-python"
_GPU_BUILDS = {"NVIDIA": "CUDA", "Apple": "METAL", "Others": "VULKAN"}


def doctor() -> int:
    """Check this installation: the llama.cpp build, the GPU, memory, folders and stores."""
    sections: dict[str, Callable[[], None]] = {
        "This machine": _machine,
        "llama.cpp": _llama,
        "loopscan's files": _folders,
        "Model stores": _stores,
    }
    code = 0
    for title, section in sections.items():
        say((title, "bold"))
        try:
            section()
        except UserError as error:
            complain(error)
            code = EXIT_BAD_INPUT
        show()
    return code


def _fact(label: str, *words: str) -> None:
    say((f"- {label}:", "dim"), *words)


def _machine() -> None:
    from importlib import metadata

    import psutil

    from convert import cores

    memory = psutil.virtual_memory()
    _fact("loopscan", metadata.version("loopscan"), f"on Python {platform.python_version()}")
    _fact("System", platform.system(), platform.machine())
    processor = f"{psutil.cpu_count(logical=False)} cores, {psutil.cpu_count()} threads"
    _fact("Processor", f"{processor}; a scan uses up to {cores.usable()}")
    _fact("Memory", f"{decimal(memory.available)} free of {decimal(memory.total)}")


def _llama() -> None:
    from scanner.backends.llama.build import describe

    build = describe()
    reinstall = pip(f"{_REINSTALL}=={build.version}")
    _fact("Build", f"llama-cpp-python {build.version}")
    _fact("CPU features", " ".join(build.cpu_features) or "none")
    if "AMX_INT8" in build.cpu_features and not build.amx_works:
        _fact("AMX", "this build cannot use the processor's matrix unit, so scans are much slower")
        say("To mend that, compile again, with the whole path of loopscan's source as FOLDER:")
        say(with_variable("CMAKE_TOOLCHAIN_FILE", "FOLDER/lean.cmake", reinstall))
    for index, gpu in enumerate(build.devices):
        memory = f"{decimal(gpu.free_bytes)} free" + ", shared with the processor" * gpu.shared
        _fact("Unused GPU" if index else "GPU", f"{gpu.name}, {memory}")
    if not build.devices:
        _fact("GPU", "none was found" if build.gpu_offload else "this build can use none")
        say("To use a GPU, install a prebuilt wheel (see llama-cpp-python's README), or compile:")
        for maker, flag in _GPU_BUILDS.items():
            _fact(maker, with_variable("CMAKE_ARGS", f"-DGGML_{flag}=on", reinstall))


def _folders() -> None:
    from convert.files.home import cache_dir, history_dir
    from tui.config import load, settings_path

    _fact("Cache", str(cache_dir()), _room(cache_dir()))
    _fact("History", str(history_dir()), _room(history_dir()))
    _fact("Settings", str(settings_path()), _presence(settings_path()))
    load()


def _stores() -> None:
    from convert.obtaining.stores import store_paths

    for name, path in store_paths():
        _fact(name, str(path), _presence(path))


def _presence(path: Path) -> str:
    return "" if os.access(path, os.R_OK) else "(not found)"


def _room(folder: Path) -> str:
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "(cannot be written; set LOOPSCAN_HOME to another folder)"
    return f"({decimal(shutil.disk_usage(nearest).free)} free)"
