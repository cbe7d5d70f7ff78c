import pytest

from scanner.backends.llama.model import repacks

GIGABYTES = 2_000_000_000


@pytest.mark.parametrize(
    ("quantization", "size", "features", "expected"),
    [
        ("Q4_K_M", GIGABYTES, ["AVX2", "AVX512_VNNI"], False),
        ("Q4_K_M", 100_000_000, ["AVX2", "AVX512_VNNI"], True),
        ("Q4_K_M", GIGABYTES, ["AVX2"], True),
        ("Q4_0", GIGABYTES, ["AVX512_VNNI"], True),
        (None, GIGABYTES, ["AVX512_VNNI"], True),
    ],
)
def test_weights_are_repacked_unless_that_is_slow(quantization, size, features, expected):
    assert repacks(quantization, size, features) == expected


@pytest.mark.parametrize("works", [True, False])
def test_with_amx_they_are_repacked_only_by_a_build_that_survives_it(works, monkeypatch):
    monkeypatch.setattr("convert.amx.works", lambda: works)
    monkeypatch.setattr("convert.obtaining.fit.free_main_memory", lambda: 2 * GIGABYTES)
    assert repacks("Q4_K_M", GIGABYTES, ["AVX512_VNNI", "AMX_INT8"]) == works
    assert not repacks("Q8_0", 1.9 * GIGABYTES, ["AMX_INT8"])  # the copy would not fit
