import pytest

from convert import shell


@pytest.mark.parametrize(
    ("windows", "word", "quoted"),
    [
        (False, "a b;$c", "'a b;$c'"),
        (True, r"C:\models\a-1.gguf", r"C:\models\a-1.gguf"),
        (True, r"C:\Users\Zoé M\$(calc)", r"'C:\Users\Zoé M\$(calc)'"),
        (True, "a'; calc; ’", "'a''; calc; ’’'"),
        (True, "acme/tiny@v1", "acme/tiny@v1"),
        (True, "@all", "'@all'"),
        (True, "", "''"),
    ],
)
def test_a_word_stays_one_inert_word(monkeypatch, windows, word, quoted):
    monkeypatch.setattr(shell, "_WINDOWS", windows)
    assert shell.quote(word) == quoted


@pytest.mark.parametrize(
    ("windows", "command"),
    [(False, "'/my env/python' -m pip list"), (True, "& '/my env/python' -m pip list")],
)
def test_pip_is_that_of_the_running_python(monkeypatch, windows, command):
    monkeypatch.setattr(shell, "_WINDOWS", windows)
    monkeypatch.setattr("sys.executable", "/my env/python")
    assert shell.pip("list") == command
