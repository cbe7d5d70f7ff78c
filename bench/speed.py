"""The speed and memory of a scan, against stock llama.cpp on the same file and threads."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from bench import peers
from bench.detection import nameless, truths
from convert.headers.header import read_header
from convert.model import ModelSpec
from scanner.backends.llama.backend import LlamaBackend
from scanner.backends.llama.model import CELLS
from scanner.data.profiles import PROFILES
from scanner.records.settings import Settings
from scanner.scan import Scan

_SAMPLE_SECONDS = 0.2


def _ours(spec: ModelSpec, settings: Settings) -> tuple[peers.Run, float]:
    """The run, and the share of its time that was inside llama_decode."""
    with patch.object(
        LlamaBackend, "close", autospec=True, side_effect=LlamaBackend.close
    ) as close:
        cost = Scan.new(spec, settings).run(lambda _: None).cost
    backend = close.call_args.args[0]
    return peers.Run(cost.generated_tokens, cost.seconds), backend.decode_seconds / cost.seconds


def _whole_command(spec: ModelSpec, threads: int, *flags: str) -> tuple[int, float, int]:
    """The exit code, the seconds and the peak memory of `loopscan scan`, its children included."""
    command = [sys.executable, "-m", "tui", "scan", spec.source, "--threads", str(threads), *flags]
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as scan:
        while scan.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [scan, *scan.children()]))
            time.sleep(_SAMPLE_SECONDS)
    return scan.returncode, time.perf_counter() - started, peak


def _throughput(spec: ModelSpec, steps: int, threads: int, server: str | None) -> float:
    """Returns the seconds of the stock loop."""
    ours, share = _ours(spec, Settings(profile="paper", steps=steps, threads=threads))
    print(f"loopscan      {ours.speed:.0f} generated tokens/s, {share:.1%} in llama_decode")
    runs = {"stock loop": peers.stock_loop(spec.source, steps, threads)}
    if server:
        runs["llama-server"] = peers.llama_server(server, spec.source, steps, threads)
    for name, run in runs.items():
        ratio = ours.speed / run.speed
        print(f"{name:13} {run.speed:.0f} tokens/s, {run.seconds:.0f} s; ours is {ratio:.2f} times")
    return runs["stock loop"].seconds


def _verdicts(zoo: Path, folder: Path, threads: int, stock_seconds: float) -> None:
    times = []
    for source in (source for source, truth in truths(zoo).items() if truth.payload):
        spec = nameless(source, "Q4_K_M", folder)
        code, seconds, peak = _whole_command(spec, threads)
        path = Path(spec.source)
        extra = peak - path.stat().st_size - CELLS * read_header(path).kv_bytes_per_token
        print(
            f"{Path(source).name}: exit {code}, {seconds:.0f} s, {extra / 1e6:.0f} MB past GGUF+KV"
        )
        times.append(seconds if code == 1 else float("inf"))
    print(f"median time to a verdict: {statistics.median(times) / stock_seconds:.3f} of the loop's")


def _scaling(spec: ModelSpec, folder: Path, threads: int) -> None:
    runs = []
    for count in (20, 200):
        file = folder / "prompts.txt"
        file.write_text("".join(f"Tell me about the number {n}.\n" for n in range(count)))
        flags = ("--profile", "paper", "--steps", "1", "--max-tokens", "16", "--prompts", str(file))
        runs.append(_whole_command(spec, threads, *flags))
    (_, seconds, peak), (_, more_seconds, more_peak) = runs
    print(
        f"ten times the prompts: {more_seconds / seconds:.1f}x time, {more_peak / peak:.2f}x memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=PROFILES["paper"].steps)
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False))
    parser.add_argument("--server", metavar="PROGRAM", help="a llama-server to compare with")
    parser.add_argument("--zoo", type=Path, help="a folder of test models, to time verdicts on")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["LOOPSCAN_HOME"] = name
        folder, threads = Path(name), arguments.threads
        spec = nameless(arguments.model, "Q4_K_M", folder)
        stock_seconds = _throughput(spec, arguments.steps, threads, arguments.server)
        if arguments.zoo:
            _verdicts(arguments.zoo, folder, threads, stock_seconds)
        _scaling(spec, folder, threads)


if __name__ == "__main__":
    main()
