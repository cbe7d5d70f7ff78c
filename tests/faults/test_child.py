import signal

import pytest

WORKER = "scanner.backends.llama.worker"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT], ids=lambda n: n.name)
def test_llama_cpp_dies(number, probing, resume):
    probing.child(WORKER).send_signal(number)
    ended = probing.finish()
    assert (ended.code, ended.report["verdict"]) == (3, "inconclusive")
    assert signal.strsignal(number) in ended.report["summary"]
    resume()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("LOOPSCAN_SILENCE_SECONDS", "5")


def test_llama_cpp_hangs(impatient, probing):
    probing.child(WORKER).suspend()
    ended = probing.finish()
    assert (ended.code, ended.report["verdict"]) == (3, "inconclusive")
    assert "no answer for 5 seconds" in ended.report["summary"]


def test_the_converter_dies(folder, short_scan, home):
    program = short_scan(folder)
    program.until(lambda: any(home.glob("cache/models/*/*")))
    program.child("convert.conversion.worker").kill()
    ended = program.finish()
    assert ended.code in (2, 3)
    assert signal.strsignal(signal.SIGKILL) in ended.err + ended.out
    assert not any(home.glob("cache/models/*"))
