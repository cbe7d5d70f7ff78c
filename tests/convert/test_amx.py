import os
from types import SimpleNamespace

import pytest

from convert import amx, gpus
from convert.children.child import Child
from convert.errors import ChildError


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


def test_a_build_that_survives_the_trial_passes_it_if_it_has_the_unit():
    base, cpu = gpus.library("ggml-base"), gpus.library("ggml-cpu")
    with Child("convert.amx:serve") as child:
        child.send([base._name, cpu._name])
        try:
            passed = child.receive(bool)
        except ChildError as error:
            if "was ended" not in str(error):
                raise
            pytest.skip("this build crashes on AMX")
    assert passed == amx.works() == bool(cpu.ggml_cpu_has_amx_int8())
