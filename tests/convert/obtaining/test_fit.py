import shutil

import pytest

from convert import gpus
from convert.errors import UserError
from convert.obtaining import fit

LLAMA_8B = (8_030_000_000, 131_072)


@pytest.mark.parametrize(("gigabytes", "quant"), [("16", "Q8_0"), ("9", "Q4_K_M")])
def test_the_default_is_the_more_faithful_that_fits(monkeypatch, gigabytes, quant):
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", gigabytes)
    chosen, why = fit.default_quant(*LLAMA_8B)
    assert chosen == quant
    assert why.startswith(f"Using {quant}")


@pytest.mark.parametrize(("gigabytes", "quant"), [(0.5, "Q4_K_M"), (3, "Q4_K_M"), (8, "Q8_0")])
def test_a_graphics_cards_memory_counts(monkeypatch, gigabytes, quant):
    monkeypatch.setattr(fit, "_within_container", lambda _: 7 * 10**9)
    size = int(gigabytes * 10**9)
    monkeypatch.setattr(gpus, "card", lambda: gpus.Gpu("card", size, size, shared=False))
    assert fit.default_quant(*LLAMA_8B)[0] == quant
    assert (fit.memory_shortage("model", 12 * 10**9) is None) == (quant == "Q8_0")


def test_a_recurrent_state_counts(monkeypatch):
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", "9.6")
    assert fit.default_quant(*LLAMA_8B)[0] == "Q8_0"
    assert fit.default_quant(*LLAMA_8B, 52 * 10**6)[0] == "Q4_K_M"


def test_a_containers_limit_counts(monkeypatch):
    monkeypatch.setattr(gpus, "card", lambda: None)
    assert fit.total_memory() > 1_000_000
    monkeypatch.setattr("convert.container.memory_limit", lambda: 1_000_000)
    assert fit.total_memory() == fit.free_memory() == 1_000_000


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "inf"])
def test_a_stated_memory_must_be_a_number(monkeypatch, text):
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", text)
    with pytest.raises(UserError, match="gigabytes"):
        fit.total_memory()


def test_needs_on_one_disk_add_up(tmp_path):
    most = shutil.disk_usage(tmp_path).free * 2 // 3
    assert fit.disk_shortage({tmp_path / "not" / "yet": most}) is None
    assert "free" in fit.disk_shortage({tmp_path / "a": most, tmp_path / "b": most}).problem
