"""Convert with llama.cpp's own script, which would run a model's code if it could find any."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil

from convert.children.child import Child
from convert.conversion.build import SILENCE_SECONDS
from convert.errors import ChildError, UserError
from convert.families.interface import USE_A_GGUF
from convert.files.layout import TOKENIZER
from convert.files.limits import read_json
from convert.model import Half, Progress, Watcher
from convert.shell import pip
from convert.sources import paths

SCRIPT = "convert_hf_to_gguf.py"
GET_IT = "git clone --depth 1 https://github.com/ggml-org/llama.cpp"
INSTALL = pip("install torch transformers sentencepiece protobuf")

# Keys of a config that name code, or another file or model to load.
_REMOVED = ("auto_map", "custom_pipelines", "_name_or_path", "_file", "_files")
_CACHES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")
_OFFLINE = {"HF_HUB_OFFLINE": "1", "TRANSFORMERS_OFFLINE": "1", "HF_TOKEN": ""}
# In these a key is a token or a tensor, whatever it is called.
_LISTS = (TOKENIZER, "vocab.json", "added_tokens.json", "model.safetensors.index.json")


def find_script(named: str, model: Path) -> Path:
    """`named` is the script, or llama.cpp's folder."""
    path = paths.existing(named.strip()) or paths.expanded(named)
    script = path / SCRIPT if path.is_dir() else path
    if script.suffix != ".py" or not script.is_file():
        raise UserError(
            f"There is no {SCRIPT} at {path}.",
            f"Get llama.cpp with `{GET_IT}`, and pass its folder to --converter.",
        )
    if script.is_relative_to(model):
        raise UserError(
            f"{script} came with the model, and no code of a model's is ever run.",
            f"Get llama.cpp with `{GET_IT}` in another folder, and pass that to --converter.",
        )
    return script


def run_script(
    script: Path, files: Iterable[Path], half: Half, size: int, out: Path, watcher: Watcher
) -> None:
    """Write the GGUF of the model that has these files, which should come to about `size`."""
    with tempfile.TemporaryDirectory(dir=out.parent, ignore_cleanup_errors=True) as scratch:
        model, home, blocked = (Path(scratch, name) for name in ("model", "home", "blocked"))
        _stage(files, model)
        home.mkdir()
        # transformers copies a model's code here to import it, and cannot if that is under a file.
        blocked.touch()
        env = dict.fromkeys(_CACHES, str(home)) | {"HF_MODULES_CACHE": str(blocked / "modules")}
        try:
            with Child(
                "convert.conversion.script_worker:run",
                check=watcher.check,
                memory_cap=psutil.virtual_memory().total,
                env=env | _OFFLINE,
            ) as child:
                child.send((script, model, out, half))
                while (written := child.receive(int | None, SILENCE_SECONDS)) is not None:
                    watcher.progress(Progress("convert", min(written, size), size, "llama.cpp's"))
        except ChildError as error:
            lacking = "No module named" in str(error) or "ImportError" in str(error)
            raise UserError(
                f"llama.cpp's converter did not finish, because {error}.",
                f"Install what it needs: `{INSTALL}`." if lacking else USE_A_GGUF,
            ) from None
    if not out.exists():
        raise UserError(f"{script} wrote no GGUF.", f"Pass llama.cpp's {SCRIPT} to --converter.")


def _stage(files: Iterable[Path], folder: Path) -> None:
    """A folder of the weights and data alone."""
    folder.mkdir()
    for path in files:
        staged = folder / path.name
        if path.suffix == ".json" and path.name not in _LISTS:
            read_json(path, "a file of the model")  # for its limits; it would lose an Infinity
            config = json.loads(path.read_bytes(), object_hook=_without_code)
            staged.write_text(json.dumps(config), encoding="ascii")
            continue
        try:
            staged.symlink_to(path.resolve())
        except OSError:  # Windows lets few users make links
            shutil.copyfile(path, staged)


def _without_code(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if not key.endswith(_REMOVED)}
