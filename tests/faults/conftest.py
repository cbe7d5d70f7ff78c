import sys

import pytest

from scanner.history import journal, listing
from tests.support.hub import running_hub
from tests.support.program import Program
from tests.support.tiny import tiny_folder, tiny_gguf

# These tests send POSIX signals and set POSIX limits.
collect_ignore_glob = ["*"] if sys.platform == "win32" else []


@pytest.fixture
def start(tmp_path):
    programs = []

    def start(*words, **options):
        programs.append(Program(*words, cwd=tmp_path, **options))
        return programs[-1]

    yield start
    for program in programs:
        program.close()


@pytest.fixture
def short_scan(start):
    def short_scan(model, *words, **options):
        flags = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8, "--json"]
        return start("scan", model, *flags, *words, **options)

    return short_scan


@pytest.fixture
def long_scan(start):
    """A scan that lasts long enough for a fault to land inside it."""

    def long_scan(model, *words, **options):
        flags = ["--profile", "paper", "--probe", "self-feeding", "--steps", 25, "--json"]
        return start("scan", model, *flags, "--max-tokens", 12, *words, **options)

    return long_scan


@pytest.fixture
def probing(long_scan, gguf, home):
    """A scan, to be reported in report.json, that has stored its first answers."""
    program = long_scan(gguf, "-o", "report.json")
    program.until(lambda: any(home.glob(f"history/*/{journal.EVENTS}")) and _answers())
    return program


@pytest.fixture
def resume(start):
    """Finishes the last scan, which must keep its answers and ask none of them again."""

    def resume():
        before = _answers()
        ended = start("resume", "last", "--json").finish()
        after = _answers()
        assert (ended.code, ended.report["finished"]) == (0, True), ended.err
        assert after[: len(before)] == before
        assert len(after) > len(before)
        assert len({request for request, _ in after}) == len(after)
        return ended

    return resume


def _answers():
    return [pair for turn in journal.read_turns(listing.find("last")) for pair in turn.answers]


@pytest.fixture(scope="session")
def gguf(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tiny_folder(tmp_path_factory.mktemp("model"))


@pytest.fixture
def hub(monkeypatch, tmp_path, folder):
    """A hub on loopback that has the model acme/tiny."""
    with running_hub(monkeypatch, tmp_path / "hf") as hub:
        hub.publish("acme/tiny", folder)
        yield hub
