import math
from collections import namedtuple
from types import SimpleNamespace

import psutil
import pytest

from convert import container, cores

SECOND = {"a/b/cpu.max": "max 100000\n", "a/b/memory.max": "max\n"}
FIRST = {"cpu/cpu.cfs_period_us": "100000\n", "cpu/cpu.cfs_quota_us": "-1\n"}
IN_DOCKER = "4:memory:/docker/f00\n3:cpuset:/\n1:cpu,cpuacct:/docker/f00\n0::/\n"


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has 64 cores of two threads each."""
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 128 if logical else 64)
    monkeypatch.setattr(cores, "_allowed", lambda: set(range(128)))
    monkeypatch.setattr(cores, "_CPUS", tmp_path)
    monkeypatch.setattr(container, "_ROOT", tmp_path)
    monkeypatch.setattr(container, "_MEMBERSHIP", tmp_path / "membership")
    return tmp_path


@pytest.mark.parametrize(
    ("membership", "files", "usable", "memory"),
    [
        ("0::/a/b\n", SECOND, 64, math.inf),
        ("0::/a/b\n", SECOND | {"a/cpu.max": "250000 100000\n", "a/memory.max": "9\n"}, 3, 9),
        ("0::/\n", {"cpu.max": "20000 100000\n"}, 1, math.inf),
        (IN_DOCKER, FIRST | {"memory/memory.limit_in_bytes": "7\n"}, 64, 7),
        (IN_DOCKER, FIRST | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4, math.inf),
    ],
)
def test_a_containers_limits(machine, membership, files, usable, memory):
    lay_out(machine, files | {"membership": membership})
    assert (cores.usable(), container.memory_limit()) == (usable, memory)


def test_the_affinity_mask_counts(machine, monkeypatch):
    assert cores.usable() == 64
    monkeypatch.setattr(cores, "_allowed", lambda: {3, 4, 9})
    assert cores.usable() == 3


def test_efficiency_cores_are_told_by_their_clock(machine, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    assert cores.fast() is None
    kinds = [("0-1", 5200)] * 2 + [("2-3", 5000)] * 2 + [(str(n), 3900) for n in range(4, 8)]
    for number, (siblings, clock) in enumerate(kinds):
        files = {"topology/thread_siblings_list": siblings, "cpufreq/cpuinfo_max_freq": f"{clock}"}
        lay_out(machine / f"cpu{number}", files)
    monkeypatch.setattr(cores, "_allowed", lambda: set(range(8)))
    assert cores.fast() == 2


def test_only_idle_time_on_our_own_cores_is_spare(monkeypatch):
    times = namedtuple("times", "user idle")
    monkeypatch.setattr(
        cores, "time", SimpleNamespace(process_time=lambda: 1, perf_counter=lambda: 50)
    )
    monkeypatch.setattr(cores, "_allowed", lambda: {0, 2})
    for told, spare in ([times(9, 2), times(9, 4), times(9, 8)], 11), ([times(0, 0)] * 3, 100):
        monkeypatch.setattr(psutil, "cpu_times", lambda percpu, told=told: told)
        assert cores.spare_seconds() == spare
