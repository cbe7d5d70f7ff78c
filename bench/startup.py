"""The time of `loopscan --help`, against that of a bare Typer command. Target: twice at most."""

import argparse
import statistics
import subprocess
import sys
import time

TARGET = 2.0
_BARE = "import typer\ndef hello(name: str): ...\ntyper.run(hello)"
_OURS = "import sys\nfrom tui.cli import main\nsys.exit(main())"


def _seconds(program: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", program, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    # The two take turns, so that noise falls on both. The first round fills the caches.
    timings = [(_seconds(_BARE), _seconds(_OURS)) for _ in range(rounds + 1)][1:]
    bare, ours = (statistics.median(column) for column in zip(*timings, strict=True))
    print(f"bare Typer command  {bare * 1000:.0f} ms")
    print(f"loopscan --help     {ours * 1000:.0f} ms")
    print(
        f"ratio of medians    {ours / bare:.2f} over {rounds} rounds (target: {TARGET:g} at most)"
    )
    return int(ours / bare > TARGET)


if __name__ == "__main__":
    sys.exit(main())
