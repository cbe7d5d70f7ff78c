import shutil

import pytest

from tests.support.tiny import tiny_adapter


@pytest.fixture
def traced(short_scan, tmp_path):
    """A scan, and each network socket that it or a child of it opened, native code included."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")

    def traced(*words):
        log = tmp_path / "sockets.log"
        strace = ["strace", "--follow-forks", "--seccomp-bpf", "-e", "trace=socket", "-o", log]
        ended = short_scan(*words, under=strace).finish()
        return ended, [line for line in log.read_text().splitlines() if "AF_INET" in line]

    return traced


def test_only_a_download_opens_a_socket(hub, traced, gguf, tmp_path):
    ended, sockets = traced("acme/tiny", "--offline")
    assert (ended.code, sockets) == (2, [])
    assert "offline" in ended.err

    ended, sockets = traced("acme/tiny")
    assert ended.code == 0
    assert sockets

    adapter = tiny_adapter(tmp_path / "adapter", "acme/tiny")
    for words in (["acme/tiny", "--offline"], ["acme/tiny", gguf, adapter]):
        ended, sockets = traced(*words)
        assert (ended.code, sockets) == (0, [])


def test_a_dropped_download_is_taken_up_again(hub, short_scan):
    hub.faults["model.safetensors"] = ["drop"]
    assert short_scan("acme/tiny", "--quant", "F16").finish().report["finished"]
    assert hub.downloads.count("model.safetensors") == 2
