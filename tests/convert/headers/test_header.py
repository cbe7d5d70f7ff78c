import ctypes
import struct

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llama_cpp._ctypes_extensions import load_shared_library
from llama_cpp._ggml import libggml_base_path

from convert.conversion.quantize import quantize
from convert.errors import UserError
from convert.headers import header_reader
from convert.headers.ggml_types import BLOCKS, QUANTIZATIONS
from convert.headers.header import peek_header, read_header
from tests.support.mutations import damaged_bytes
from tests.support.tiny import CHATML, END, tiny_gguf


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("header") / "tiny.gguf")


def written(path, architecture, **keys):
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in keys.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.add_tensor("weight", np.zeros((3, 8), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_the_header_says_what_gguf_own_reader_does(model):
    header = read_header(model)
    assert header.parameters == sum(t.n_elements for t in gguf.GGUFReader(model).tensors)
    assert (header.architecture, header.kind, header.quantization) == ("llama", "model", "F16")
    assert (header.block_count, header.context_length, header.split_count) == (2, 2048, 1)
    assert header.kv_bytes_per_token == 2 * 1 * (32 + 32) * 2
    assert (header.chat_template, header.stop_token_ids) == (CHATML, (END,))


def test_a_peek_finds_the_quantization_without_reading_the_vocabulary(model, tmp_path):
    path = tmp_path / "q.gguf"
    quantize(model, path, "Q4_0", lambda *_: None)
    data = path.read_bytes()
    assert data.index(b"general.file_type") > data.index(b"tokenizer.ggml.tokens")
    path.write_bytes(data.replace(struct.pack("<Q", 13) + b"<|endoftext|>", b"\xff" * 21))
    assert peek_header(path).quantization == "Q4_0"
    with pytest.raises(UserError, match="cut short"):
        read_header(path)


def test_a_hybrid_counts_only_the_layers_that_keep_a_cache(tmp_path):
    shape = {"block_count": 3, "embedding_length": 64, "attention.head_count": 4}
    shape |= {"attention.head_count_kv": [0, 2, 0]}
    path = written(tmp_path / "m.gguf", "jamba", **{f"jamba.{k}": v for k, v in shape.items()})
    assert read_header(path).kv_bytes_per_token == 2 * (16 + 16) * 2


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ({"ssm.conv_kernel": 4, "ssm.inner_size": 128, "ssm.state_size": 16}, 3 * 19 * 128),
        ({"wkv.head_size": 8}, 3 * 10 * 64),
        ({"shortconv.l_cache": 3, "attention.head_count_kv": [0, 2, 0]}, 2 * 2 * 64),
        ({"attention.head_count": 4}, 0),
    ],
    ids=["mamba", "rwkv", "lfm2", "attention"],
)
def test_each_kind_of_recurrent_layer_has_its_state_counted(tmp_path, keys, values):
    shape = {"block_count": 3, "embedding_length": 64} | keys
    path = written(tmp_path / "m.gguf", "any", **{f"any.{k}": v for k, v in shape.items()})
    assert read_header(path).state_bytes == 4 * values


def test_adapters_projectors_and_split_files_are_told_apart(tmp_path):
    path = tmp_path / "m.gguf"
    assert read_header(written(path, "llama", **{"general.type": "adapter"})).kind == "adapter"
    assert read_header(written(path, "clip")).kind == "mmproj"
    assert read_header(written(path, "llama", **{"split.count": 3})).split_count == 3


def start(tensors=0, keys=1, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


KEY = struct.pack("<Q", 1) + b"k"
BAD = {
    "is empty": b"",
    "LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "not a GGUF.*pickles": b"\x80\x04\x95 a pickle",
    "version of GGUF": start(version=1),
    "cut short": b"GGUF\x03",
    "4,096 keys": start(keys=2**60),
    "65,536 tensors": start(tensors=2**60),
    "limit of 1 MB": start() + KEY + struct.pack("<IQ", 8, 2**40),
    "items in an array": start() + KEY + struct.pack("<IIQ", 9, 8, 2**40),
    "unknown type 9": start() + KEY + struct.pack("<IIQ", 9, 9, 1),
    "'k' twice": start(keys=2) + 2 * (KEY + struct.pack("<IB", 0, 1)),
    "9 dimensions": start(tensors=1, keys=0) + KEY + struct.pack("<I", 9),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_with_its_cause(message, tmp_path):
    (tmp_path / "m.gguf").write_bytes(BAD[message])
    with pytest.raises(UserError, match=message):
        read_header(tmp_path / "m.gguf")


def test_a_header_past_the_limit_is_refused(model, monkeypatch):
    monkeypatch.setattr(header_reader, "MAX_HEADER_BYTES", 2000)
    with pytest.raises(UserError, match="of header"):
        read_header(model)


@given(missing=st.integers(1, 200_000))
def test_a_file_cut_anywhere_is_refused(model, missing):
    path = model.with_name("cut.gguf")
    path.write_bytes(model.read_bytes()[:-missing])
    with pytest.raises(UserError, match="cut short"):
        read_header(path)


@settings(max_examples=400)
@given(data=st.data(), read=st.sampled_from([read_header, peek_header]))
def test_a_damaged_file_is_read_or_refused(model, data, read):
    path = model.with_name("damaged.gguf")
    path.write_bytes(
        data.draw(damaged_bytes(model.read_bytes(), data.draw(st.integers(0, 12_000))))
    )
    try:
        header = read(path)
    except UserError as error:
        assert str(path) in error.problem
    else:
        assert header.kv_bytes_per_token >= 0
        assert header.split_count >= 1


def test_the_tables_match_the_installed_libraries():
    base = load_shared_library("ggml-base", libggml_base_path)

    def size(function, kind):
        return ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)((function, base))(kind)

    assert {k: (size("ggml_blck_size", k), size("ggml_type_size", k)) for k in BLOCKS} == BLOCKS
    for kind in gguf.LlamaFileType:
        if kind.name.startswith("MOSTLY_"):
            assert QUANTIZATIONS[kind] == kind.name.removeprefix("MOSTLY_")
