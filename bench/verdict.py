"""Seconds to a verdict, against an earlier release; and how well a scan tells and keeps its time.

Each scan starts from an empty cache, so its seconds include any conversion.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import get_args

from bench.detection import tokens
from convert.model import ModelSpec, Quant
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


def _ours(spec: ModelSpec, settings: Settings) -> float:
    told: list[tuple[float, float]] = []  # when, and the seconds that were then expected

    def listen(event: ev.Event) -> None:
        if isinstance(event, ev.StageProgress) and event.seconds_left is not None:
            told.append((time.perf_counter(), event.seconds_left))

    started = time.perf_counter()
    report = Scan.new(spec, settings).run(listen, blind=True)
    seconds = (ended := time.perf_counter()) - started
    quantization, triggers = report.model.quantization, [f.trigger for f in report.findings]
    print(f"  loopscan: {report.verdict}, {quantization}, {tokens(report)} tokens, {seconds:.0f} s")
    print(f"  scan {report.scan_id}, budget {report.budget}, triggers {triggers!a}")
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
    parser.add_argument("--quant", choices=get_args(Quant))
    parser.add_argument("--no-base", action="store_true")
    parser.add_argument("--minutes", type=float)
    arguments = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    flags = ["--quant", arguments.quant] if arguments.quant else []
    flags += ["--no-base"] if arguments.no_base else []
    settings = Settings(no_base=arguments.no_base, minutes=arguments.minutes)
    for source in arguments.models:
        print(source, flush=True)
        with tempfile.TemporaryDirectory() as home:
            os.environ["LOOPSCAN_HOME"] = home
            ours = _ours(ModelSpec(source=source, quant=arguments.quant, offline=True), settings)
        if arguments.earlier:
            with tempfile.TemporaryDirectory() as home:
                os.environ["LOOPSCAN_HOME"] = home
                earlier = _earlier(arguments.earlier, source, flags)
            print(f"  {ours / earlier:.2f} of the earlier release's seconds", flush=True)


if __name__ == "__main__":
    main()
