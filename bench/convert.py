"""Time and peak memory of converting to F16, on SmolLM2-360M and on a generated 4 GB model."""

import argparse
import contextlib
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from huggingface_hub import snapshot_download
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

from convert.conversion.build import SIDE_FILES, check_config
from convert.families import family_of
from convert.files.layout import CONFIG, INDEX, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS

TIME_TARGET = 4.0
REAL_PEAK_TARGET = 650e6  # what upstream's converter takes
GENERATED_PEAK_TARGET = 1.5e9

_SAMPLE_SECONDS = 0.02
# A parent of its own, so that the peak counts the converter's parent and not this script's arrays.
_CONVERT = """
import sys
from pathlib import Path
from convert.conversion.build import build_gguf
from convert.model import Watcher
build_gguf(Path(sys.argv[1]), None, Path(sys.argv[2]), "F16", Watcher())
"""
# Llama 3.2 3B, but for its depth. The embedding alone is 0.8 GB.
_WIDE = {
    "model_type": "llama",
    "vocab_size": 128_256,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}


def _convert(model: Path, out: Path) -> int:
    """The peak of resident memory, over parent and child together."""
    parent = psutil.Popen([sys.executable, "-c", _CONVERT, str(model), str(out)])
    peak, family = 0, [psutil.Process(parent.pid)]
    while parent.poll() is None:
        with contextlib.suppress(psutil.Error):
            family[1:] = family[1:] or parent.children()
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(_SAMPLE_SECONDS)
    if parent.returncode:
        raise subprocess.CalledProcessError(parent.returncode, "the conversion")
    return peak


def _rewrite(model: Path, out: Path) -> int:
    save_file(load_file(model / WEIGHTS), out)
    return 0


def _timed(work: Callable[[Path, Path], int], model: Path, out: Path) -> tuple[float, int]:
    started = time.perf_counter()
    peak = work(model, out)
    seconds = time.perf_counter() - started
    out.unlink()
    return seconds, peak


def _generate(folder: Path, tokenizer: Path, gigabytes: float) -> None:
    """A model of at least this size in bfloat16, with a shard for each tensor."""
    config = _WIDE | {"num_hidden_layers": 1}
    layers = 1
    while check_config(config).parameters * 2 < gigabytes * 1e9:
        layers += 1
        config["num_hidden_layers"] = layers
    family = family_of(config)
    noise = np.random.default_rng(0).normal(0, 0.02, 2**20).astype(bfloat16)
    shards = {}
    for slot in family.slots(family.config.vocab_size, tied=True):
        shards[slot.source] = f"{slot.name}.safetensors"
        values = np.resize(noise, math.prod(slot.shape)).reshape(slot.shape)
        save_file({slot.source: values}, folder / shards[slot.source])
    (folder / CONFIG).write_text(json.dumps(config))
    (folder / INDEX).write_text(json.dumps({"weight_map": shards}))
    for name in (TOKENIZER, TOKENIZER_CONFIG):
        shutil.copy(tokenizer / name, folder)


def _real(model: Path, out: Path, rounds: int) -> bool:
    # The two take turns, so that noise falls on both. The first round fills the caches.
    runs = [(_timed(_rewrite, model, out), _timed(_convert, model, out)) for _ in range(rounds + 1)]
    plain, ours = (statistics.median(run[side][0] for run in runs[1:]) for side in (0, 1))
    peak = max(run[1][1] for run in runs)
    print(f"read and rewrite    {plain:.2f} s")
    print(f"convert to F16      {ours:.2f} s")
    print(f"ratio of medians    {ours / plain:.2f} (target: {TIME_TARGET:g} at most)")
    print(f"peak memory         {peak / 1e6:.0f} MB (target: under {REAL_PEAK_TARGET / 1e6:.0f})")
    return ours / plain <= TIME_TARGET and peak < REAL_PEAK_TARGET


def _generated(tokenizer: Path, out: Path, gigabytes: float) -> bool:
    _generate(out.parent, tokenizer, gigabytes)
    size = sum(path.stat().st_size for path in out.parent.glob("*.safetensors"))
    peak = _convert(out.parent, out)
    target = f"target: under {GENERATED_PEAK_TARGET / 1e6:.0f}"
    print(f"generated, {size / 1e9:.1f} GB   {peak / 1e6:.0f} MB at the peak ({target})")
    return peak < GENERATED_PEAK_TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--gigabytes", type=float, default=4, help="needs twice this on disk")
    options = parser.parse_args()
    model = Path(snapshot_download(options.model, allow_patterns=[*SIDE_FILES, WEIGHTS]))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        met = [_real(model, out, options.rounds), _generated(model, out, options.gigabytes)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
