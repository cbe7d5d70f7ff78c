"""The seconds, tokens and memory that a scan takes to its verdict.

Each scan starts from an empty cache, so its seconds include any conversion.
"""

import argparse
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import get_args

import psutil

from convert.headers.header import read_header
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import obtain
from scanner.backends.llama.model import CELLS
from scanner.base import comparison
from scanner.records import events as ev
from scanner.records.settings import Settings
from scanner.scan import Scan


def _bytes_held() -> int:
    """By this process and its children together. 0 if one of them has just ended."""
    scan = psutil.Process()
    with suppress(psutil.Error):
        return sum(process.memory_info().rss for process in [scan, *scan.children()])
    return 0


def _measure(spec: ModelSpec, settings: Settings) -> float:
    held, replied = [0], []

    def listen(event: ev.Event) -> None:
        if isinstance(event, ev.StageProgress) and event.seconds_left is not None:
            held.append(_bytes_held())
        if isinstance(event, ev.StepText | ev.StepDone):
            replied.append(time.perf_counter())

    started = time.perf_counter()
    report = Scan.new(spec, settings).run(listen, blind=True)
    ended = time.perf_counter()
    tokens = report.cost.prompt_tokens + report.cost.generated_tokens
    gguf = Path(obtain(spec, Watcher()).gguf)
    weights_and_cache = gguf.stat().st_size + CELLS * read_header(gguf).kv_bytes_per_token
    triggers = [finding.trigger for finding in report.findings]
    print(f"{report.verdict} at {report.model.quantization}, triggers {triggers!a}")
    print(f"{tokens} tokens, {tokens / report.cost.seconds:.1f} a second while probing")
    print(f"{ended - started:.0f} s in all")
    print(f"the first reply showed after {min(replied, default=ended) - started:.0f} s")
    print(f"{(max(held) - weights_and_cache) / 1e6:.0f} MB past the weights and the KV cache")
    return ended - started


def _time_examples(spec: ModelSpec, scan_seconds: float) -> None:
    started = time.perf_counter()
    comparison(spec, Settings(), Watcher(), with_examples=True)
    seconds = time.perf_counter() - started
    print(f"diff --examples: {seconds:.0f} s, {seconds / scan_seconds:.2f} of the scan's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="one that is on disk")
    parser.add_argument("--base")
    parser.add_argument("--quant", choices=get_args(Quant))
    parser.add_argument("--no-base", action="store_true")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--examples", action="store_true", help="time `diff --examples` as well")
    asked = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    spec = ModelSpec(source=asked.model, quant=asked.quant, base=asked.base, offline=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOPSCAN_HOME"] = f"{home}/scan"
        seconds = _measure(spec, Settings(no_base=asked.no_base, minutes=asked.minutes))
        if asked.examples:
            os.environ["LOOPSCAN_HOME"] = f"{home}/diff"
            _time_examples(spec, seconds)


if __name__ == "__main__":
    main()
