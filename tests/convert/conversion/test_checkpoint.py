"""Reading a folder's weights: shards, number types, and files that are damaged or hostile."""

import json
import pickle
import tracemalloc

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

from convert.conversion.checkpoint import convert_checkpoint
from convert.errors import UserError
from convert.files.layout import weight_files
from convert.headers.header import read_header
from convert.weights.tensors import read_tensors
from tests.support.mutations import damaged_bytes, damaged_json
from tests.support.tiny import WIDTH, tiny_adapter, tiny_folder, write_json

NORM = "model.norm.weight"
UP = "model.layers.0.mlp.up_proj.weight"


@pytest.fixture
def folder(tmp_path):
    return tiny_folder(tmp_path / "model")


def convert(folder, adapter=None):
    out = folder.with_suffix(".gguf")
    convert_checkpoint(folder, adapter, out)
    return out


def edit_weights(folder, changes):
    weights = load_file(folder / "model.safetensors") | changes
    save_file({k: v for k, v in weights.items() if v is not None}, folder / "model.safetensors")


def shard(folder):
    weights = load_file(folder / "model.safetensors")
    files = {name: f"model-0000{n % 2 + 1}-of-00002.safetensors" for n, name in enumerate(weights)}
    for file in set(files.values()):
        save_file({name: weights[name] for name in weights if files[name] == file}, folder / file)
    write_json(folder / "model.safetensors.index.json", {"weight_map": files})


def test_shards_give_the_same_file_and_only_those_of_the_index_are_read(folder):
    expected = convert(folder).read_bytes()
    shard(folder)
    (folder / "model.safetensors").unlink()
    (folder / "consolidated.safetensors").write_bytes(b"would be refused if it were read")
    assert convert(folder).read_bytes() == expected


def test_two_sets_of_weights_that_loaders_choose_between_are_refused(folder):
    shard(folder)
    with pytest.raises(UserError, match="programs differ"):
        convert(folder)


@pytest.mark.parametrize(
    "name",
    [
        "../m.safetensors",
        "/m.safetensors",
        "a/m.safetensors",
        "..\\m.safetensors",
        "C:m.safetensors",
        3,
    ],
)
def test_a_shard_outside_the_folder_or_of_another_format_is_refused(name):
    with pytest.raises(UserError, match=r"not a file in its folder|not safetensors"):
        weight_files({"weight_map": {NORM: name}})


def test_a_pickle_is_refused_under_any_name(folder):
    with pytest.raises(UserError, match="never loaded"):
        weight_files({"weight_map": {NORM: "pytorch_model.bin"}})
    (folder / "model.safetensors").write_bytes(pickle.dumps({NORM: [1.0] * 100}))
    with pytest.raises(UserError, match="never loaded"):
        convert(folder)


@pytest.mark.parametrize("dtype", [bfloat16, np.float16, np.float32, np.float64])
def test_each_number_type_rounds_as_numpy_does(dtype, folder):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2 * WIDTH, WIDTH)) * 10.0 ** rng.integers(-10, 4, WIDTH)
    edit_weights(folder, {UP: values.astype(dtype)})
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(convert(folder)).tensors}
    expected = values.astype(dtype).astype(np.float64).astype(np.float16)
    assert tensors["blk.0.ffn_up.weight"].tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({NORM: None}, "lack 'model.norm.weight'"),
        ({"lm_head.weight": None}, "lack 'lm_head.weight'"),
        ({NORM: np.ones(3, np.float32)}, r"shape \(3,\).*\(64,\)"),
        ({"model.layers.2.mlp.up_proj.weight": np.ones(3, np.float32)}, "could hide a backdoor"),
        ({UP: np.ones((2 * WIDTH, WIDTH), np.uint8)}, "only full-precision"),
        ({UP: np.full((2 * WIDTH, WIDTH), -1e6, bfloat16)}, "too large for 16 bits"),
        ({UP: np.full((2 * WIDTH, WIDTH), np.nan, np.float32)}, "not a number"),
        ({NORM: np.full(WIDTH, np.inf, np.float32)}, "not a number"),
    ],
)
def test_weights_that_do_not_match_their_config_are_refused(changes, message, folder):
    edit_weights(folder, changes)
    with pytest.raises(UserError, match=message):
        convert(folder)


def test_stored_rotary_frequencies_are_passed_over(folder):
    expected = convert(folder).read_bytes()
    edit_weights(folder, {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(16, np.float32)})
    assert convert(folder).read_bytes() == expected


def test_cut_weights_are_refused(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match="cut short"):
        convert(folder)


def test_tensors_that_share_bytes_are_refused(tmp_path):
    entry = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
    header = json.dumps({"a": entry, "b": entry}).encode()
    (tmp_path / "m").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    with pytest.raises(UserError, match="damaged at 'b'"):
        read_tensors(tmp_path / "m")


def test_memory_stays_below_a_single_tensor(tmp_path):
    inner = 2**16
    folder = tiny_folder(tmp_path / "model", intermediate_size=inner, num_hidden_layers=1)
    tracemalloc.start()
    convert(folder)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < inner * WIDTH * 2


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    root = tmp_path_factory.mktemp("fuzz")
    scaling = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
    patterns = {"rank_pattern": {"o_proj": 2}, "alpha_pattern": {"o_proj": 3}}
    model = tiny_folder(root / "model", rope_scaling=scaling, rope_theta=5e5, head_dim=32)
    return model, tiny_adapter(root / "adapter", "base", **patterns)


def converts_or_refuses(pair, path, damaged):
    whole = path.read_bytes()
    path.write_bytes(damaged)
    try:
        out = convert(*pair)
    except UserError as error:
        assert error.problem.endswith(".")
    else:
        assert read_header(out).architecture == "llama"
    finally:
        path.write_bytes(whole)


@pytest.mark.parametrize(
    "name",
    [
        "model/config.json",
        "model/tokenizer.json",
        "model/tokenizer_config.json",
        "adapter/adapter_config.json",
    ],
)
@settings(max_examples=100)
@given(data=st.data())
def test_a_damaged_json_file_is_converted_or_refused(pair, name, data):
    path = pair[0].parent / name
    damaged = data.draw(damaged_json(json.loads(path.read_text())))
    converts_or_refuses(pair, path, json.dumps(damaged).encode())


@pytest.mark.parametrize("name", ["model/model.safetensors", "adapter/adapter_model.safetensors"])
@settings(max_examples=100)
@given(data=st.data())
def test_a_damaged_weights_file_is_converted_or_refused(pair, name, data):
    path = pair[0].parent / name
    whole = path.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    headers = damaged_json(json.loads(whole[8:end])).map(lambda value: json.dumps(value).encode())
    reframed = headers.map(lambda text: len(text).to_bytes(8, "little") + text + whole[end:])
    converts_or_refuses(pair, path, data.draw(reframed | damaged_bytes(whole, end)))
