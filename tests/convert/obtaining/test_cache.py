import errno
import hashlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from convert.errors import Stopped, UserError
from convert.model import Watcher
from convert.obtaining import cache


def write(out):
    out.write_bytes(b"weights")


def never(out):
    raise AssertionError("built again")


def stop(*_):
    raise Stopped


def get(build=write, key="k", **watcher):
    return cache.get_or_build(key, f"org/{key}", "Q8_0", build, Watcher(**watcher))


def stored():
    return sorted(path.name for path in cache.models_dir().iterdir())


def test_an_entry_is_built_once():
    path, digest = get()
    assert path.read_bytes() == b"weights"
    assert digest == hashlib.sha256(b"weights").hexdigest()
    assert get(never) == (path, digest)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"weigh"),
        lambda path: path.write_bytes(b"Weights"),
        lambda path: path.unlink(),
        lambda path: path.with_name("entry.json").write_bytes(b'{"sou\xff'),
    ],
    ids=["cut", "changed", "gone", "record"],
)
def test_a_damaged_entry_is_made_again(damage):
    path, digest = get()
    damage(path)
    notices = []
    assert get(notice=notices.append) == (path, digest)
    assert path.read_bytes() == b"weights"
    assert "damaged" in notices[0]


@pytest.mark.parametrize(
    ("fault", "told"), [(Stopped(), Stopped), (OSError(errno.ENOSPC, "No space left"), UserError)]
)
def test_a_failed_build_leaves_nothing(fault, told):
    def build(out):
        write(out)
        raise fault

    with pytest.raises(told):
        get(build)
    assert stored() == []


def test_a_home_that_cannot_be_written_is_named(home):
    (home / "cache").write_text("a file where the folder belongs")
    with pytest.raises(UserError, match="LOOPSCAN_HOME"):
        get()


@pytest.fixture
def building():
    """Another run, which holds the entry half-written until the event is set."""
    begun, finish = threading.Event(), threading.Event()

    def slow(out):
        write(out)
        begun.set()
        finish.wait(30)

    with ThreadPoolExecutor() as pool:
        other = pool.submit(get, slow)
        assert begun.wait(30)
        yield finish
        finish.set()
        assert other.result()[0].read_bytes() == b"weights"


def test_a_second_run_waits_for_the_first_and_shares_its_work(building):
    path, _ = get(never, notice=lambda _: building.set())
    assert path.read_bytes() == b"weights"


def test_the_wait_can_be_stopped(building):
    with pytest.raises(Stopped):
        get(never, check=stop)


def test_pruning_spares_a_build_under_way(building):
    assert cache.prune() == []
    assert stored() == ["k.partial"]


def test_what_a_killed_run_left_is_swept():
    dies = (
        "import os; from convert import model; from convert.obtaining import cache;"
        "cache.get_or_build('dead', 's', 'F16',"
        " lambda out: (out.write_bytes(b'half'), os._exit(9)), model.Watcher())"
    )
    assert subprocess.run([sys.executable, "-c", dies]).returncode == 9
    assert stored() == ["dead.partial"]
    assert cache.entries() == []
    get()
    assert stored() == ["k"]


def test_pruning_by_key_and_by_age():
    for key, days in (("old", 40), ("used", 50), ("a", 2), ("b", 1)):
        folder = get(key=key)[0].parent
        os.utime(folder, (0, time.time() - days * 86_400))
    get(never, key="used")
    assert [entry.source for entry in cache.entries()] == ["org/used", "org/b", "org/a", "org/old"]
    assert [entry.key for entry in cache.prune(unused_days=30)] == ["old"]
    assert [entry.key for entry in cache.prune(["a", ".."])] == ["a"]
    assert cache.prune([]) == []
    assert len(cache.prune()) == 2
    assert stored() == []
