import hashlib
import os

import pytest

from convert.errors import Stopped
from convert.files import hashes
from convert.model import Watcher

DATA = bytes(2**21)


def stop():
    raise Stopped


@pytest.fixture
def path(tmp_path):
    (tmp_path / "weights").write_bytes(DATA)
    return tmp_path / "weights"


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(hashes, "_SETTLED_SECONDS", -1)


def test_a_remembered_file_is_not_read_again(path, settled):
    expected = {path: hashlib.sha256(DATA).hexdigest()}
    assert hashes.of_files([path], Watcher()) == expected
    assert hashes.of_files([path], Watcher(check=stop)) == expected


def test_a_file_written_a_moment_ago_is_read_again(path, monkeypatch):
    monkeypatch.setattr(hashes, "_SETTLED_SECONDS", 3600)
    hashes.of_files([path], Watcher())
    with pytest.raises(Stopped):
        hashes.of_files([path], Watcher(check=stop))


def test_a_rewrite_that_keeps_size_and_date_is_noticed(path, settled):
    hashes.of_files([path], Watcher())
    before, changed = path.stat(), b"x" + DATA[1:]
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(changed)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hashes.of_files([path], Watcher())[path] == hashlib.sha256(changed).hexdigest()


def test_a_torn_note_is_ignored(path, settled):
    expected = hashes.of_files([path], Watcher())
    [note] = hashes.notes_dir().iterdir()
    note.write_bytes(note.read_bytes()[:-9])
    assert hashes.of_files([path], Watcher()) == expected


def test_several_files_hash_as_their_sha256sum_listing(tmp_path):
    digests = {tmp_path / "b": "2" * 64, tmp_path / "a": "1" * 64}
    listing = f"{'1' * 64}  a\n{'2' * 64}  b\n"
    assert hashes.combined(digests) == hashlib.sha256(listing.encode()).hexdigest()
