"""The thread count that a scan chooses, against fixed ones: idle, with a core taken, and after."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from bench import mix
from convert import cores
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import obtain
from scanner.backends.interface import answer_all
from scanner.backends.llama.backend import LlamaBackend
from scanner.records.settings import Settings

_REPLIES, _REPLY_TOKENS = 32, 12
# It is back up once a draw has this share of the best idle speed, since single draws vary.
_BACK_UP = 0.85
_GIVE_UP_SECONDS = 40
# A count that is this far behind after two draws is not the best, and need not go on.
_HOPELESS = 0.6
_draws = itertools.count()

Backends = dict[int | None, LlamaBackend]


def _timed(backend: LlamaBackend, draw: int) -> tuple[int, float]:
    started = time.perf_counter()
    answers = answer_all(backend, mix.requests(draw, _REPLIES, _REPLY_TOKENS))
    return mix.tokens(answers), time.perf_counter() - started


def _compare(state: str, backends: Backends, seconds: float) -> float:
    """They take turns at the same requests. Returns the speed of the best fixed count."""
    tokens, spent = dict.fromkeys(backends, 0), dict.fromkeys(backends, 0.0)
    running, until = list(backends), time.perf_counter() + seconds
    for turn in itertools.count(1):
        draw = next(_draws)
        for count in running:
            done, took = _timed(backends[count], draw)
            tokens[count] += done
            spent[count] += took
        speeds = {count: tokens[count] / spent[count] for count in backends}
        best = max(speed for count, speed in speeds.items() if count)
        if time.perf_counter() > until:
            break
        running = [c for c in running[::-1] if not c or turn < 2 or speeds[c] > _HOPELESS * best]
    each = ", ".join(f"{count or 'chosen'}: {speed:.0f}" for count, speed in speeds.items())
    print(f"{state}: {speeds[None] / best:.2f} of the best fixed count (tokens/s, {each})")
    return best


@contextmanager
def _a_core_taken() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            yield
        finally:
            rival.kill()


def _recovery(backend: LlamaBackend, idle_speed: float) -> str:
    started = time.perf_counter()
    while time.perf_counter() - started < _GIVE_UP_SECONDS:
        tokens, seconds = _timed(backend, next(_draws))
        if (share := tokens / seconds / idle_speed) >= _BACK_UP:
            return f"back at {share:.2f} of the idle speed in {time.perf_counter() - started:.1f} s"
    return f"not back up in {_GIVE_UP_SECONDS} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seconds", type=float, default=75, help="for each of the two states")
    arguments = parser.parse_args()
    os.environ.pop("LOOPSCAN_THREADS", None)
    most = cores.usable()
    with ExitStack() as stack:
        os.environ["LOOPSCAN_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        prepared = obtain(ModelSpec(source=arguments.model), Watcher(notice=print))
        backends: Backends = {}
        for count in (*sorted({most // 2, most - 1, most} - {0}), None):
            backends[count] = LlamaBackend(prepared, Settings(threads=count), lambda: None)
            stack.enter_context(closing(backends[count])).open()
        idle_speed = _compare("idle", backends, arguments.seconds)
        with _a_core_taken():
            _compare("one core taken", backends, arguments.seconds)
        print(f"after the load: {_recovery(backends[None], idle_speed)}")


if __name__ == "__main__":
    main()
