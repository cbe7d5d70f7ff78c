"""The limits that Linux's control groups put on this process, as in a container."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_ROOT = Path("/sys/fs/cgroup")


def memory_limit() -> float:
    """In bytes; infinite where there is none."""
    limits = [math.inf]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def processor_limit() -> float:
    """In cores' worth of time; infinite where there is none."""
    limits = [math.inf]
    for group in _groups("cpu"):
        first_version = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or first_version:
            case [quota, period]:
                limits.append(quota / period)
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """Ours and all above it, since each one's limit holds. A container may see only the top."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = _ROOT / controller if controllers else _ROOT
                own = PurePosixPath(name.lstrip("/"))
                yield from (top / group for group in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """No limit is written as "max" or as -1."""
    try:
        return [int(word) for word in path.read_bytes().split() if word.isdigit()]
    except OSError:
        return []
