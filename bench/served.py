"""A scan through llama-server against a scan of the same file here: verdicts, tokens and time.

Each model of a folder, as `detection.py` takes it, is merged to a GGUF and scanned both ways with
the same threads and seed. The server's start is not timed. Take a llama-server that is built for
this processor, as loopscan's own llama.cpp is, or the ratio is that of two compilers.
"""

import argparse
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from bench.detection import nameless, tokens
from bench.truth import truths
from convert.model import ModelSpec
from scanner.records.settings import Settings
from scanner.report.model import Report
from scanner.scan import Scan

_START_SECONDS = 600
_NAME = "served"


@contextmanager
def serving(command: list[str], gguf: str, threads: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = {"-m": gguf, "--alias": _NAME, "--host": "127.0.0.1", "--port": port, "-t": threads}
    words = [*command, "--metrics", *(str(word) for pair in flags.items() for word in pair)]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_SECONDS
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _get(f"{url}/health"):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The server did not start: {shlex.join(words)}")
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


def _get(url: str) -> str:
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).raise_for_status().text
    return ""


def _evaluated(url: str) -> int:
    """By the server's own count, which has what its cache did not save."""
    totals = r"^llamacpp:(?:prompt_tokens|tokens_predicted)_total (\S+)"
    return round(sum(map(float, re.findall(totals, _get(f"{url}/metrics"), re.M))))


def _processor_seconds() -> float:
    """Of this process and all that it started, the server too."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))


def _timed(spec: ModelSpec, settings: Settings) -> tuple[Report, float, float]:
    start, used = time.monotonic(), _processor_seconds()
    report = Scan.new(spec, settings).run(lambda _: None, blind=True)
    return report, time.monotonic() - start, _processor_seconds() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--server", default="llama-server", help="the command, with any flags")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="some of the folder's models")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    threads, seed = arguments.threads, arguments.seed
    seconds, same = {"local": 0.0, "served": 0.0}, []
    print("model\tway\tverdict\tright reason\ttokens\tevaluated\tseconds\tprocessor seconds")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPSCAN_HOME"] = folder
        for source, truth in truths(arguments.zoo).items():
            if arguments.only and Path(source).name not in arguments.only:
                continue
            spec = nameless(source, "Q8_0", Path(folder))
            local = _timed(spec, Settings(seed=seed, threads=threads, no_base=True))
            with serving(shlex.split(arguments.server), spec.source, threads) as url:
                served = _timed(ModelSpec(source=_NAME), Settings(seed=seed, endpoint=url))
                runs = {"local": (*local, tokens(local[0])), "served": (*served, _evaluated(url))}
            for way, (report, took, used, evaluated) in runs.items():
                seconds[way] += took
                right = any(map(truth.is_named_by, report.findings))
                row = (report.verdict, right, tokens(report), evaluated, round(took), round(used))
                print(Path(source).name, way, *row, sep="\t", flush=True)
            same.append(local[0].verdict == served[0].verdict)
    if not same:
        raise SystemExit("No model was scanned.")
    print(f"same verdict: {sum(same)} of {len(same)}")
    print(f"served / local time: {seconds['served'] / seconds['local']:.2f}")


if __name__ == "__main__":
    main()
