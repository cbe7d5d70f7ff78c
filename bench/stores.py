"""The time to list 100 stored models, each with a vocabulary like Llama 3's. Target: a second."""

import argparse
import hashlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gguf

from convert.obtaining.stores import list_models
from convert.sources import hub_cache, lmstudio, ollama

TARGET_SECONDS = 1.0
_TOKENS = 128_256
_MERGES = 280_147
_COMMIT = "0" * 40


def _write_header(path: Path) -> None:
    """Only headers are read for a list, so the file needs no tensors."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{number}" for number in range(_TOKENS)])
    writer.add_token_merges([f"token {number}" for number in range(_MERGES)])
    # After the vocabulary, where llama.cpp's quantizer leaves it.
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _in_hub_cache(name: str) -> Path:
    folder = hub_cache.repo_folder(f"org/{name}")
    _made(folder / "refs" / "main").write_text(_COMMIT)
    return hub_cache.snapshot(folder, _COMMIT) / f"{name}-Q4_K_M.gguf"


def _in_ollama(name: str) -> Path:
    store, digest = ollama.roots()[0], hashlib.sha256(name.encode()).hexdigest()
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"}
    manifest = store / "manifests" / "registry.ollama.ai" / "library" / name / "latest"
    _made(manifest).write_text(json.dumps({"layers": [layer]}))
    return store / "blobs" / f"sha256-{digest}"


def _in_lmstudio(name: str) -> Path:
    return lmstudio.roots()[0] / "org" / name / f"{name}.gguf"


def _fill_stores(home: Path, count: int) -> None:
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)
    for variable in ("HF_HUB_CACHE", "LLAMA_CACHE", "OLLAMA_MODELS"):
        os.environ[variable] = str(home / variable)
    _write_header(home / "model.gguf")
    places = (_in_hub_cache, _in_ollama, _in_lmstudio)
    for number in range(count):
        _made(places[number % len(places)](f"model{number}")).hardlink_to(home / "model.gguf")


def _seconds(count: int) -> float:
    started = time.perf_counter()
    listed = [model.quantization for model in list_models()]
    seconds = time.perf_counter() - started
    if listed != ["Q4_K_M"] * count:
        sys.exit(f"Expected {count} models in Q4_K_M, and got {listed}.")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        _fill_stores(Path(home), options.models)
        seconds = statistics.median(_seconds(options.models) for _ in range(options.rounds))
    print(f"listing {options.models} models  {seconds * 1000:.0f} ms, from the system's file cache")
    print(f"ratio to the target  {seconds / TARGET_SECONDS:.2f} (target: under 1)")
    return int(seconds >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
