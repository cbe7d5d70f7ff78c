import os
from types import SimpleNamespace

import pytest

from convert import amx, gpus
from convert.children.child import Child


@pytest.fixture(autouse=True)
def untried():
    amx.works.cache_clear()
    yield
    amx.works.cache_clear()


def test_a_trial_that_crashes_rules_the_unit_out(monkeypatch):
    claims_it = SimpleNamespace(ggml_cpu_has_amx_int8=lambda: 1, _name="")
    monkeypatch.setattr(gpus, "library", lambda _: claims_it)
    monkeypatch.setattr(amx, "Child", lambda _: Child("tests.convert.test_amx:crash"))
    assert amx.works() is False


def crash(_):
    os.abort()


def test_a_sound_build_passes_the_trial_if_it_has_the_unit():
    base, cpu = gpus.library("ggml-base"), gpus.library("ggml-cpu")
    if cpu.ggml_cpu_has_amx_int8() and not amx.works():
        pytest.skip("this build crashes on AMX")
    assert amx.multiplies(base, cpu) == amx.works() == bool(cpu.ggml_cpu_has_amx_int8())
