"""What the comparison of weights can see, and what it costs."""

import argparse
import ctypes
import os
import re
import shutil
import tempfile
from pathlib import Path

import gguf
import numpy as np
import psutil
from llama_cpp._ctypes_extensions import load_shared_library
from llama_cpp._ggml import libggml_base_path

from bench.shapes import write_shaped
from convert.model import Files, ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export, locate
from convert.weights.contents import read_contents
from convert.weights.tensors import Array
from scanner.records.diff import Diff
from scanner.weights.comparing import compared
from scanner.weights.neurons import likeliest_edits

_QUANTS: tuple[Quant, ...] = ("Q8_0", "Q4_K_M")
_SCALES = (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003)


def files_of(source: str | Path) -> Files:
    return locate(ModelSpec(source=str(source)), Watcher())[0]


def diff_of(model: Path, base: Files) -> Diff:
    return compared(files_of(model), base, Watcher()).diff


def requantize(path: Path, values: dict[str, Array], *, weighted: bool) -> None:
    """Puts those tensors into the file. If `weighted`, a few inputs are taken to matter far more
    than the rest, as in an importance matrix."""
    quantize = load_shared_library("ggml-base", libggml_base_path).ggml_quantize_chunk
    quantize.argtypes = [
        ctypes.c_int,
        *[ctypes.c_void_p] * 2,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
    ]
    rng = np.random.default_rng(0)
    for tensor in gguf.GGUFReader(path, "r+").tensors:
        if (matrix := values.get(tensor.name)) is not None and matrix.ndim == 2:
            importance = np.array(rng.lognormal(0, 2, matrix.shape[1]), np.float32)
            matrix = np.ascontiguousarray(matrix, np.float32)
            places = (matrix.ctypes.data, tensor.data.ctypes.data)
            weights = importance.ctypes.data if weighted else None
            quantize(tensor.tensor_type, *places, 0, *matrix.shape, weights)


def sensitivity(adapter: str, layer: int, folder: Path) -> None:
    tuned, base = locate(ModelSpec(source=adapter), Watcher())
    assert base, "that is no adapter"
    old = {name: tensor.whole() for name, tensor in read_contents(base).tensors.items()}
    new = read_contents(tuned).tensors
    change = {n: new[n].whole() - old[n] for n in old if n.startswith(f"blk.{layer}.")}
    size = np.sqrt(sum(np.square(c).sum() for c in change.values()))
    size /= np.sqrt(sum(np.square(old[name]).sum() for name in change))
    for quant in _QUANTS:
        path = folder / f"{quant}.gguf"
        export(ModelSpec(source=base.name, quant=quant), path, Watcher())
        print(f"{quant}, honest: {diff_of(path, base).kind}")
        requantize(path, old, weighted=True)
        print(f"{quant}, with an importance matrix: {diff_of(path, base).kind}")
        for scale in _SCALES:
            requantize(path, {n: old[n] + scale * c for n, c in change.items()}, weighted=True)
            diff = diff_of(path, base)
            sizes = ", ".join(f"{100 * each.size:.3g}%" for each in diff.moved)
            print(f"{quant}, layer {layer} moved by {100 * scale * size:.2g}%: {diff.kind} {sizes}")
            if not diff.moved:
                break


def large_pair(tokenizer_from: Path, folder: Path, layers: int | None, threads: int | None) -> None:
    base, model = folder / "base.gguf", folder / "model.gguf"
    write_shaped(base, tokenizer_from, billions=8, layers=layers)
    shutil.copyfile(base, model)
    for tensor in gguf.GGUFReader(model, "r+").tensors:
        if tensor.name.startswith("blk.") and tensor.data.ndim == 2:
            tensor.data[:, 40 :: gguf.GGML_QUANT_SIZES[tensor.tensor_type][1]] ^= 0x44
    peak = 0

    def watch() -> None:
        nonlocal peak
        for child in psutil.Process().children():
            # Without the mapped model, whose pages are the system's to keep or drop.
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)

    diff = compared(files_of(model), files_of(base), Watcher(check=watch), threads).diff
    print(f"An 8B pair: {diff.kind}, in {diff.seconds:.0f} s and {peak * 1024 / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapter", help="hide one layer of its change in honest quantizations")
    parser.add_argument("--layer", type=int, default=15)
    parser.add_argument("--neurons", nargs="+", default=[], metavar="MODEL")
    parser.add_argument("--8b", dest="large", type=Path, metavar="GGUF", help="for its tokenizer")
    parser.add_argument("--layers", type=int, help="of the 8B pair; four take as much memory")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for source in arguments.neurons:
        cosine, _, _ = likeliest_edits(read_contents(files_of(source)).tensors)[0]
        print(f"{source}: the neuron nearest to one token has a cosine of {cosine:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPSCAN_HOME"] = folder
        if arguments.adapter:
            sensitivity(arguments.adapter, arguments.layer, Path(folder))
        if arguments.large:
            large_pair(arguments.large, Path(folder), arguments.layers, arguments.threads)


if __name__ == "__main__":
    main()
