"""The wait for a plain install and for a lean one, each from clean, and the speed of each build."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_WAYS = {"plain": {}, "lean": {"CMAKE_TOOLCHAIN_FILE": str(_ROOT / "lean.cmake")}}
_SCAN = ("--profile", "paper", "--probe", "self-feeding", "--steps", "4", "--json")


def _program(folder: Path, name: str) -> Path:
    return folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin") / name


def _install(folder: Path, variables: dict[str, str]) -> float:
    """The seconds that it takes. pip's cache starts empty, and the compiled wheel is kept."""
    folder.mkdir(parents=True)
    usual = {k: v for k, v in os.environ.items() if not k.startswith(("CMAKE_", "PYTHONPATH"))}
    env = usual | variables | {"PIP_CACHE_DIR": str(folder / "pip")}
    started, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([_program(folder, "pip"), "install", "-q", _ROOT], env=env, check=True)
    seconds, after = time.perf_counter() - started, os.times()
    processor = sum(after[2:4]) - sum(before[2:4])
    [wheel] = (folder / "pip").rglob("llama_cpp_python-*.whl")  # or nothing was compiled
    wheel.rename(folder / wheel.name)
    print(f"{folder.name}: {seconds:.0f} s, {processor:.0f} s of processor time", flush=True)
    return seconds


def _speed(folder: Path, model: str, threads: int) -> float:
    """Tokens generated in a second of a scan."""
    command = [str(_program(folder, "loopscan")), "scan", model, "--threads", str(threads), *_SCAN]
    env = os.environ | {"LOOPSCAN_HOME": str(folder.parent / "home")}
    cost = json.loads(subprocess.run(command, env=env, capture_output=True).stdout)["cost"]
    return float(cost["generated_tokens"] / cost["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, for the environments and wheels")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    plain, lean = (_install(folder / way, variables) for way, variables in _WAYS.items())
    print(f"the lean install takes {lean / plain:.2f} of the time")
    ratios = []
    for turn in range(arguments.rounds):
        order = sorted(_WAYS, reverse=turn % 2 == 0)  # the first of a pair tends to be faster
        speeds = {way: _speed(folder / way, arguments.model, arguments.threads) for way in order}
        plain, lean = speeds["plain"], speeds["lean"]
        print(f"plain {plain:.0f} tokens/s, lean {lean:.0f} tokens/s", flush=True)
        ratios.append(lean / plain)
    print(f"the lean build scans {statistics.median(ratios):.3f} times as fast")


if __name__ == "__main__":
    main()
