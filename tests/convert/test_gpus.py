from types import SimpleNamespace

import pytest

from convert import gpus

CPU, DEDICATED, INTEGRATED = 0, 1, 2


def machine(monkeypatch, *kinds):
    """ggml's list of devices, each named by its place in it."""

    def memory(device, free, total):
        free._obj.value, total._obj.value = device.value * 10, device.value * 20

    ggml = SimpleNamespace(
        ggml_backend_dev_count=lambda: len(kinds),
        ggml_backend_dev_get=lambda index: index.value + 1,
        ggml_backend_dev_type=lambda device: kinds[device.value - 1],
        ggml_backend_dev_description=lambda device: b"%d" % device.value,
        ggml_backend_dev_memory=memory,
    )
    monkeypatch.setattr(gpus, "library", lambda _: ggml)


@pytest.mark.parametrize(
    ("system", "kinds", "first"),
    [
        ("linux", [INTEGRATED, DEDICATED, DEDICATED, CPU], ("2", 20, 40, False)),
        ("linux", [CPU, INTEGRATED], ("2", 20, 40, True)),
        ("darwin", [DEDICATED, CPU], ("1", 10, 20, True)),
    ],
)
def test_the_first_gpu_is_the_one_that_llama_cpp_picks(monkeypatch, system, kinds, first):
    machine(monkeypatch, *kinds)
    monkeypatch.setattr(gpus, "sys", SimpleNamespace(platform=system))
    assert gpus.gpus()[0] == first


def test_a_build_whose_gpu_backend_does_not_load_counts_no_memory(monkeypatch, tmp_path):
    (tmp_path / "libggml-cuda.so").touch()
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(tmp_path))
    assert gpus.card.__wrapped__() is None
