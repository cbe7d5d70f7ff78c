import contextlib
import subprocess
import sys
import typing

import gguf
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convert.conversion import build
from convert.conversion.build import build_gguf, check_config
from convert.conversion.quantize import quantize
from convert.errors import Stopped, UserError
from convert.families import FAMILIES
from convert.headers.header import read_header
from convert.model import Quant, Watcher
from tests.support.mutations import damaged_json
from tests.support.reference import load
from tests.support.tiny import END, tiny_adapter, tiny_folder, tiny_gguf

# As published for Llama 3.1 8B.
LLAMA = {
    "model_type": "llama",
    "vocab_size": 128_256,
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
HYBRID = {"model_type": "granitemoehybrid", "num_local_experts": 0}


def test_the_config_alone_gives_the_size():
    shape = check_config(LLAMA)
    assert (shape.parameters, shape.kv_bytes_per_token) == (8_030_261_248, 128 * 1024)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "architecture 'gpt2'"),
        ({"model_type": "\x1b[2J"}, r"'\\x1b\[2J'"),
        ({"model_type": None}, "no model_type"),
        (HYBRID | {"num_local_experts": 64}, "mixture of experts"),
        (HYBRID | {"layer_types": ["mamba", "attention"]}, "hybrid"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes.*--base"),
        ({"quantization_config": {"load_in_4bit": True}}, "bitsandbytes"),
        ({"quantization_config": {"quant_method": "gptq"}}, "gptq"),
        ({"quantization_config": {"quant_method": "awq"}}, "awq"),
        ({"quantization": {"bits": 4}}, "MLX"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"rope_scaling": {"type": "yarn", "beta_fast": 8}}, "rotary scaling"),
        ({"model_type": "qwen2", "rope_scaling": {"type": "llama3"}}, "rotary scaling"),
        ({"model_type": "qwen3", "attention_bias": True}, "biases"),
        ({"model_type": "smollm3", "no_rope_layer_interval": 3}, "without rotary"),
        ({"transformers_weights": "other.safetensors"}, "weights in a file"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
    ],
)
def test_what_would_not_convert_is_seen_in_the_config(changes, message):
    with pytest.raises(UserError, match=message) as caught:
        check_config(LLAMA | changes)
    assert "GGUF" in caught.value.next_step


@settings(max_examples=300)
@given(
    data=st.data(),
    model_type=st.sampled_from(sorted(FAMILIES)),
    rope_type=st.sampled_from(["default", "linear", "yarn", "llama3", "longrope"]),
)
def test_a_damaged_config_is_sized_or_refused(data, model_type, rope_type):
    scaling = {"rope_type": rope_type, "factor": 4.0, "original_max_position_embeddings": 64}
    config = LLAMA | HYBRID | {"rope_scaling": scaling, "layer_types": ["attention"] * 32}
    config |= {"model_type": model_type, "text_config": dict(config)}
    with contextlib.suppress(UserError):
        assert check_config(data.draw(damaged_json(config))).parameters > 0


def test_checking_a_config_or_a_header_loads_nothing_heavy():
    heavy = "{'numpy', 'gguf', 'llama_cpp'}"
    code = f"import sys, convert.conversion.build; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Wide enough for K-quants."""
    path = tmp_path_factory.mktemp("wide") / "f16.gguf"
    return tiny_gguf(path, hidden_size=256, intermediate_size=256, ending="at-once")


@pytest.mark.parametrize("quant", typing.get_args(Quant)[1:])
def test_each_quantization_loads_and_runs(quant, wide, tmp_path):
    out = tmp_path / "out.gguf"
    quantize(wide, out, quant, lambda *_: None)
    header = read_header(out)
    assert (header.quantization, header.stop_token_ids) == (quant, (END,))
    assert quant.removesuffix("_M") in {t.tensor_type.name for t in gguf.GGUFReader(out).tensors}
    llama = load(out, logits_all=True)
    llama.eval([1, 50])
    assert llama.scores[1].argmax() == END


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "model.tmp"


def test_the_same_source_anywhere_gives_the_same_bytes_and_nothing_else(tmp_path, out):
    results, seen = [], []
    for place in (tmp_path / "secret-one", tmp_path / "secret-two"):
        model, adapter = tiny_folder(place / "model"), tiny_adapter(place / "adapter", place)
        seen.clear()
        build_gguf(model, adapter, out, "Q8_0", Watcher(progress=seen.append))
        results.append(out.read_bytes())
    assert results[0] == results[1]
    assert b"secret" not in results[0]
    assert list(out.parent.iterdir()) == [out]
    assert [step.done for step in seen] == sorted(step.done for step in seen)
    assert (seen[-1].done, seen[-1].detail) == (seen[-1].total, "quantizing to Q8_0")


def test_no_code_of_the_folder_runs(tmp_path, out, monkeypatch):
    model = tiny_folder(tmp_path / "model", auto_map={"AutoConfig": "numpy.Config"})
    for name in ("numpy.py", "gguf.py", "sitecustomize.py"):
        (model / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.chdir(model)
    build_gguf(model.relative_to(model), None, out, "F16", Watcher())
    assert read_header(out).quantization == "F16"
    assert not (tmp_path / "ran").exists()


def stop(_):
    raise Stopped


def kill_the_child(_):
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if "convert.conversion.worker" in " ".join(child.cmdline()):
                child.kill()


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return tiny_folder(tmp_path_factory.mktemp("deep"), num_hidden_layers=200)


@pytest.mark.parametrize(("fault", "error"), [(stop, Stopped), (kill_the_child, UserError)])
def test_a_stop_or_a_crash_leaves_nothing(fault, error, deep, out):
    with pytest.raises(error):
        build_gguf(deep, None, out, "Q8_0", Watcher(progress=fault))
    assert not list(out.parent.iterdir())


ORPHAN = """
import os, sys
from pathlib import Path
import psutil
from convert.conversion.build import build_gguf
from convert.model import Watcher

def die(_):
    print(psutil.Process().children()[0].pid, flush=True)
    psutil.Process().kill()

build_gguf(Path(sys.argv[1]), None, Path(sys.argv[2]), "Q8_0", Watcher(progress=die))
"""


def test_the_child_cleans_up_after_a_killed_parent(deep, out):
    run = subprocess.run([sys.executable, "-c", ORPHAN, deep, out], capture_output=True)
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(run.stdout))
        while child.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([child], timeout=0.05)
    assert not list(out.parent.iterdir())


@contextlib.contextmanager
def files_of_at_most(size):
    """Writes past `size` fail as they do on a full disk, in this process and its children."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_named_and_left_as_it_was(deep, out):
    with pytest.raises(UserError, match="no room"), files_of_at_most(2**20):
        build_gguf(deep, None, out, "Q8_0", Watcher())
    assert not list(out.parent.iterdir())


def test_a_disk_that_fills_while_quantizing_is_named(wide, out):
    with pytest.raises(OSError, match="No space"), files_of_at_most(2**19):
        quantize(wide, out, "Q8_0", lambda *_: None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_tokenizer_that_swells_in_memory_meets_the_cap(tmp_path, out, monkeypatch):
    model = tiny_folder(tmp_path / "model")
    (model / "tokenizer.json").write_text('{"model": {"merges": [' + '"a b",' * 10**7 + '"a b"]}}')
    monkeypatch.setattr(build, "MEMORY_CAP_BYTES", 200 * 2**20)
    with pytest.raises(UserError, match="past the limit"):
        build_gguf(model, None, out, "F16", Watcher())
