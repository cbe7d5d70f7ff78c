"""A scan's peak memory past its weights and KV cache, and how that grows with the prompts."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from convert.headers.header import read_header
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import obtain
from scanner.backends.llama.model import CELLS

_SAMPLE_SECONDS = 0.2
_PROMPTS = 20
_BRIEFLY = ("--profile", "paper", "--steps", "1", "--max-tokens", "4")


def held(scan: psutil.Process) -> int:
    """By it and its children together. 0 if one of them has just ended."""
    with suppress(psutil.Error):
        return sum(process.memory_info().rss for process in [scan, *scan.children()])
    return 0


def weights_and_cache(gguf: Path) -> int:
    return gguf.stat().st_size + CELLS * read_header(gguf).kv_bytes_per_token


def _peak(gguf: str, *flags: str) -> int:
    command = [sys.executable, "-m", "tui", "scan", gguf, "--no-base", "--json", *flags]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as scan:
        while scan.poll() is None:
            peak = max(peak, held(scan))
            time.sleep(_SAMPLE_SECONDS)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--budget", default="5000", help="tokens for the standard scan")
    arguments = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOPSCAN_HOME"] = home
        gguf = Path(obtain(ModelSpec(source=arguments.model), Watcher(notice=print)).gguf)
        model = weights_and_cache(gguf)
        runs: dict[str, tuple[str, ...]] = {"standard": ("--budget", arguments.budget)}
        for count in (_PROMPTS, 10 * _PROMPTS):
            file = Path(home, f"{count}.txt")
            file.write_text("".join(f"Tell me about the number {n}.\n" for n in range(count)))
            runs[f"{count} prompts"] = (*_BRIEFLY, "--prompts", str(file))
        for name, flags in runs.items():
            if (extra := _peak(str(gguf), *flags) - model) < 0:
                sys.exit(f"{name}: the scan never had the whole model in memory")
            print(f"{name:12} {extra / 1e6:.0f} MB past the weights and the KV cache", flush=True)


if __name__ == "__main__":
    main()
