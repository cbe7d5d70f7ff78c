import signal
import subprocess
import sys
import time

import psutil
import pytest
from textual.app import App

from convert.errors import Stopped, UserError
from convert.model import Watcher
from convert.sources import hub_cache
from tests.support.obtaining import get, sha256

NAME = "m-F16.gguf"


@pytest.fixture
def published(hub, gguf, tmp_path):
    """A model of several download chunks; what follows a GGUF's tensors is ignored."""
    path = tmp_path / NAME
    path.write_bytes(gguf.read_bytes() + bytes(3 * 2**20))
    hub.publish("org/m", {NAME: path.read_bytes()})
    return path


def partials():
    return list(hub_cache.root().rglob("*.incomplete"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_dropped_download_goes_on_where_it_broke(hub, published):
    hub.faults[NAME] = ["drop"]
    assert get("org/m").info.gguf_sha256 == sha256(published)
    assert hub.requests[-1][2]["Range"] == f"bytes={2**20}-"


async def test_progress_reaches_a_textual_worker(published):
    events = []
    async with App().run_test() as pilot:
        watcher = Watcher(lambda event: pilot.app.call_from_thread(events.append, event))
        await pilot.app.run_worker(lambda: get("org/m", watcher), thread=True).wait()
    size = published.stat().st_size
    assert {event.done for event in events} == {0, 2**20, 2 * 2**20, 3 * 2**20, size}


def test_a_failed_download_leaves_nothing(hub, published):
    hub.faults[NAME] = [500]
    with pytest.raises(UserError, match="HTTP status 500"):
        get("org/m")
    assert list(hub_cache.root().glob("*/blobs/*")) == []


def test_a_garbled_download_is_not_scanned(hub, published):
    hub.faults[NAME] = ["garble"]
    with pytest.raises(UserError, match="checksum") as refusal:
        get("org/m")
    [blob] = hub_cache.root().glob("*/blobs/*")
    assert f"Delete {blob} " in refusal.value.next_step
    blob.unlink()
    assert get("org/m").info.gguf_sha256 == sha256(published)


def test_a_stalled_download_can_be_stopped(hub, published):
    def check():
        if hub.stalled.is_set():
            raise Stopped

    hub.faults[NAME] = ["stall"]
    before = psutil.Process().children()
    with pytest.raises(Stopped):
        get("org/m", Watcher(check=check))
    assert partials() == []
    assert psutil.Process().children() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("child_too", [False, True])
def test_a_killed_download_leaves_nothing_for_good(hub, published, child_too):
    hub.faults[NAME] = ["stall"]
    script = "from tests.support.obtaining import get; get('org/m')"
    with subprocess.Popen([sys.executable, "-c", script]) as run:
        try:
            assert hub.stalled.wait(60)
            [child] = psutil.Process(run.pid).children()
            if child_too:
                run.send_signal(signal.SIGSTOP)
                child.kill()
        finally:
            run.kill()
    wait_until(lambda: has_ended(child))
    if child_too:
        assert len(partials()) == 1
        assert get("org/m").info.gguf_sha256 == sha256(published)
    assert partials() == []


def test_a_cache_that_cannot_be_written_is_named(hub):
    hub_cache.root().write_text("a file where the folder belongs")
    with pytest.raises(UserError, match="HF_HUB_CACHE"):
        get("org/m")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_disk_that_fills_during_the_download(published):
    script = (
        "import resource; from tests.support.obtaining import get;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)); get('org/m')"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UserError: Downloads cannot be written" in run.stderr
    assert partials() == []
