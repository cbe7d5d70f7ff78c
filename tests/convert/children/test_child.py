"""Real children, which run the functions of tests/support/jobs.py."""

import signal

import psutil
import pytest

from convert.children import child
from convert.children.child import Child
from convert.errors import ChildError

CAP = 200 * 2**20


def answer(job, message=None, **options):
    with Child(f"tests.support.jobs:{job}", **options) as running:
        running.send(message)
        return running.receive(object, 120)


def test_numpy_loads_while_the_parents_pipe_is_being_read():
    assert answer("import_numpy") == {"stdin": b"", "sum": 3}


def test_a_child_is_ended_at_its_cap_where_the_system_does_not_keep_it(monkeypatch):
    # The child is told of no cap, which is what macOS and Windows make of it.
    monkeypatch.setattr(child, "_BOOTSTRAP", child._BOOTSTRAP.replace("(*job)", "(job[0], 0)"))
    with pytest.raises(ChildError, match="took more than 200 MB of memory"):
        answer("hoard", CAP * 2, memory_cap=CAP)
    assert not [p for p in psutil.Process().children(True) if "hoard" in " ".join(p.cmdline())]


def test_a_child_under_its_cap_is_left_alone():
    assert answer("hold", CAP // 4, memory_cap=CAP) == CAP // 4


@pytest.mark.parametrize("timer", {False, hasattr(signal, "setitimer")}, ids="timer={}".format)
def test_processor_time_runs_out_inside_the_limit_only(timer):
    assert answer("spin", timer) == ["out of time", "slept", "out of time", "went on"]


def test_a_childs_last_words_keep_their_accents():
    with pytest.raises(ChildError, match="exited with code 1: ValueError: Zoé 王"):
        answer("fail", "Zoé 王")


def test_a_crash_on_windows_is_named_by_its_status():
    assert child._ending(0xC000001D) == "crashed (status 0xC000001D)"
