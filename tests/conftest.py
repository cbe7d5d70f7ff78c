import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and threads that wait for a busy core are very slow.
os.environ.update(LOOPSCAN_THREADS="1", OMP_NUM_THREADS="1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test gets a loopscan home of its own."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LOOPSCAN_HOME", str(path))
    return path


@pytest.fixture(scope="session")
def smollm2():
    """The real model's folder in the hub's cache. Some mirrors serve files, but no list of them."""
    from huggingface_hub import hf_hub_download

    names = ["config", "generation_config", "special_tokens_map", "tokenizer", "tokenizer_config"]
    for name in (*(f"{name}.json" for name in names), "model.safetensors"):
        path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name)
    return Path(path).parent
