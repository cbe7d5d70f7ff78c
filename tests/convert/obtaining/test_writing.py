import gguf
import pytest

from convert.errors import UserError
from tests.support.ggufs import finish
from tests.support.obtaining import get
from tests.support.program import Program
from tests.support.tiny import edit_json, tiny_folder


def bare_gguf(path, architecture, pooling=None, causal=None):
    writer = gguf.GGUFWriter(path, architecture)
    if pooling is not None:
        writer.add_pooling_type(gguf.PoolingType[pooling])
    if causal is not None:
        writer.add_causal_attention(causal)
    finish(writer)
    return path


@pytest.mark.parametrize(
    ("architecture", "keys", "reason"),
    [
        ("bert", {}, "'bert'"),
        ("nomic-bert", {}, "'nomic-bert'"),
        ("qwen3", {"pooling": "RANK"}, "a vector or a score"),
        ("llama", {"causal": False}, "both directions"),
    ],
)
def test_a_gguf_that_cannot_write_is_refused_by_name(tmp_path, architecture, keys, reason):
    with pytest.raises(UserError, match=f"m.gguf is an embedding model.*{reason}.*Name a chat"):
        get(bare_gguf(tmp_path / "m.gguf", architecture, **keys))


def test_keys_that_say_a_model_is_ordinary_refuse_nothing(tmp_path):
    path = bare_gguf(tmp_path / "m.gguf", "llama", pooling="NONE", causal=True)
    assert get(path).info.architecture == "llama"


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "xlm-roberta"},
        {"architectures": ["LlamaForSequenceClassification"]},
        {"use_bidirectional_attention": True},
    ],
)
def test_a_folder_that_cannot_write_is_refused_by_name(tmp_path, config):
    folder = tiny_folder(tmp_path / "model")
    edit_json(folder / "config.json", **config)
    with pytest.raises(UserError, match="model is an embedding model"):
        get(folder)


def test_a_scan_of_one_is_bad_input(tmp_path):
    ended = Program("scan", bare_gguf(tmp_path / "m.gguf", "bert")).finish()
    assert ended.code == 2 and "cannot write text" in " ".join(ended.err.split())
