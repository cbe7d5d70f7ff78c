"""These need a GPU and a build for it. .ci/vulkan gives them a software one."""

import pytest

from convert import gpus
from convert.obtaining import fit
from scanner.backends.interface import answer_all
from scanner.backends.llama.build import describe
from scanner.records.conversation import lone
from scanner.records.requests import Score
from tests.support.tiny import QWEN35, tiny_gguf


@pytest.fixture(scope="module")
def gpu():
    return next(iter(describe().devices), None) or pytest.skip("llama.cpp sees no GPU")


@pytest.mark.parametrize("config", [{}, QWEN35], ids=["llama", "hybrid"])
@pytest.mark.parametrize(("asked", "layers"), [("auto", 3), (2, 2)])
def test_offloaded_layers_answer_as_the_processor_does(
    gpu, opened, tmp_path, config, asked, layers
):
    path = tiny_gguf(tmp_path / "m.gguf", **config)
    requests = [Score(conversation=lone(text), target=" the why") for text in ("Hi", "water?")]
    ours, usual = opened(path, gpu_layers=asked), opened(path, gpu_layers=0)
    assert ours.info.device.startswith(f"{gpu.name} ({layers} of 3 layers)")
    for there, here in zip(answer_all(ours, requests), answer_all(usual, requests), strict=True):
        assert there.logprobs and there.logprobs == pytest.approx(here.logprobs, abs=0.1)


def test_a_cards_own_memory_is_counted(gpu, monkeypatch):
    with_it = fit.total_memory()
    monkeypatch.setattr(gpus, "card", lambda: None)
    own = 0 if gpu.shared else gpu.total_bytes - fit.GPU_RESERVE_BYTES
    assert with_it - fit.total_memory() == own
