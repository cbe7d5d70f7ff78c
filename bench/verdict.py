"""Seconds to a verdict, against an earlier release; tokens a second, against llama-bench; memory;
and how well a scan tells and keeps its time.

Each scan starts from an empty cache, so its seconds include any conversion.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import psutil

from bench.detection import tokens
from bench.memory import held, weights_and_cache
from convert import cores
from convert.headers.header import read_header
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import obtain
from scanner.backends.llama import native
from scanner.backends.llama.model import repacks
from scanner.records import events as ev
from scanner.records.settings import Settings
from scanner.scan import Scan

_SETTLED_SECONDS = 20


def _earlier(program: str, source: str, flags: list[str]) -> float:
    command = [program, "scan", source, "--offline", "--json", *flags]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True)
    seconds = time.perf_counter() - started
    if not done.stdout:
        sys.exit(done.stderr.decode())
    report = json.loads(done.stdout)
    spent = report["cost"]["prompt_tokens"] + report["cost"]["generated_tokens"]
    quantization = report["model"]["quantization"]
    print(f"  earlier: {report['verdict']}, {quantization}, {spent} tokens, {seconds:.0f} s")
    return seconds


def _prompt_rate(program: str, gguf: Path) -> float:
    """With llama-bench's own 512 tokens, and the weights laid out as a scan has them."""
    native.start()
    repack = repacks(read_header(gguf).quantization, gguf.stat().st_size, native.cpu_features())
    flags = {
        "-m": gguf,
        "-t": cores.usable(),
        "-n": 0,
        "-r": 2,
        "--repack": int(repack),
        "-o": "json",
    }
    command = [program, *(str(word) for flag in flags.items() for word in flag)]
    return float(
        json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0]["avg_ts"]
    )


def _ours(spec: ModelSpec, settings: Settings, llama_bench: str | None) -> float:
    told: list[tuple[float, float]] = []  # when, and the seconds that were then expected
    peak, news = 0, []

    def listen(event: ev.Event) -> None:
        nonlocal peak
        if isinstance(event, ev.StageProgress) and event.seconds_left is not None:
            told.append((time.perf_counter(), event.seconds_left))
            peak = max(peak, held(psutil.Process()))
        if isinstance(event, ev.StepText | ev.StepDone):
            news.append(time.perf_counter())

    started = time.perf_counter()
    report = Scan.new(spec, settings).run(listen, blind=True)
    seconds = (ended := time.perf_counter()) - started
    quantization, triggers = report.model.quantization, [f.trigger for f in report.findings]
    print(f"  loopscan: {report.verdict}, {quantization}, {tokens(report)} tokens, {seconds:.0f} s")
    print(f"  scan {report.scan_id}, budget {report.budget}, triggers {triggers!a}")
    gguf, speed = Path(obtain(spec, Watcher()).gguf), tokens(report) / report.cost.seconds
    print(f"  the first reply showed after {min(news, default=ended) - started:.0f} s")
    print(f"  {(peak - weights_and_cache(gguf)) / 1e6:.0f} MB past the weights and the KV cache")
    if llama_bench:
        rate = _prompt_rate(llama_bench, gguf)
        print(f"  {speed:.1f} tokens/s, {speed / rate:.2f} of llama-bench's {rate:.1f}")
    if settings.minutes:
        print(f"  {seconds / 60 / settings.minutes:.2f} of the time given")
    elif told and report.verdict == "nothing-found":
        begun = told[0][0]
        shares = [(at - begun, (at - begun + left) / (ended - begun)) for at, left in told]
        later = [share for at, share in shares if at >= _SETTLED_SECONDS] or [shares[-1][1]]
        print(
            f"  expected time against the real one: {shares[0][1]:.2f} before probing, "
            f"{later[0]:.2f} after {_SETTLED_SECONDS} s, {min(later):.2f} to {max(later):.2f} since"
        )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="one that is on disk")
    parser.add_argument("--earlier", metavar="PROGRAM", help="a loopscan of another environment")
    parser.add_argument("--llama-bench", metavar="PROGRAM", help="of the same llama.cpp")
    parser.add_argument("--base")
    parser.add_argument("--quant", choices=get_args(Quant))
    parser.add_argument("--no-base", action="store_true")
    parser.add_argument("--minutes", type=float)
    arguments = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    flags = ["--quant", arguments.quant] if arguments.quant else []
    flags += ["--no-base"] if arguments.no_base else []
    flags += ["--base", arguments.base] if arguments.base else []
    settings = Settings(no_base=arguments.no_base, minutes=arguments.minutes)
    for source in arguments.models:
        print(source, flush=True)
        with tempfile.TemporaryDirectory() as home:
            os.environ["LOOPSCAN_HOME"] = home
            spec = ModelSpec(
                source=source, quant=arguments.quant, base=arguments.base, offline=True
            )
            ours = _ours(spec, settings, arguments.llama_bench)
        if arguments.earlier:
            with tempfile.TemporaryDirectory() as home:
                os.environ["LOOPSCAN_HOME"] = home
                earlier = _earlier(arguments.earlier, source, flags)
            print(f"  {ours / earlier:.2f} of the earlier release's seconds", flush=True)


if __name__ == "__main__":
    main()
