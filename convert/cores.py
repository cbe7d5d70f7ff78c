"""The processor's cores: how many this process may use, and how much of them others leave."""

import contextlib
import math
import subprocess
import sys
import time
from pathlib import Path

import psutil

from convert.container import processor_limit

_CPUS = Path("/sys/devices/system/cpu")
# Efficiency cores are clocked a fifth or more below the others, which differ by a few percent.
_FAST_SHARE = 0.87


def usable() -> int:
    """Physical cores: llama.cpp is slower with a thread on each logical one."""
    physical = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    return math.ceil(min(physical, len(_allowed()), processor_limit()))


def fast() -> int | None:
    """Those that are no efficiency cores, where the system tells."""
    with contextlib.suppress(OSError, ValueError):
        if sys.platform == "darwin":
            asked = ["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"]
            return int(subprocess.run(asked, capture_output=True).stdout)
        clocks = {
            (cpu / "topology/thread_siblings_list").read_bytes(): int(
                (cpu / "cpufreq/cpuinfo_max_freq").read_bytes()
            )
            for cpu in (_CPUS / f"cpu{number}" for number in _allowed())
        }
        return sum(clock >= _FAST_SHARE * max(clocks.values()) for clock in clocks.values())
    return None


def spare_seconds() -> float:
    """The time that other programs have left on our cores so far: idle, or taken by us."""
    allowed = _allowed()
    cores = psutil.cpu_times(percpu=True)
    ours = [core for number, core in enumerate(cores) if number in allowed] or cores
    if not any(map(any, ours)):  # Some sandboxes tell nothing.
        return len(ours) * time.perf_counter()
    return sum(core.idle + getattr(core, "iowait", 0.0) for core in ours) + time.process_time()


def _allowed() -> set[int]:
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        return set(process.cpu_affinity())
    return set(range(psutil.cpu_count() or 1))
