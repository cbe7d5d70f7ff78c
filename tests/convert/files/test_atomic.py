import pytest

from convert.files.atomic import check_writable


def test_a_check_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "older").write_bytes(b"kept")
    check_writable(tmp_path / "older")
    check_writable(tmp_path / "new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("older", b"kept")]


@pytest.mark.parametrize("name", ["missing/report.md", "n" * 300], ids=["folder", "long"])
def test_a_name_that_cannot_be_made_is_known_at_once(tmp_path, name):
    with pytest.raises(OSError):
        check_writable(tmp_path / name)
