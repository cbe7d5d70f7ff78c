import shutil

import pytest
from safetensors.numpy import load_file, save_file

from convert.errors import UserError
from convert.headers.header import read_header
from convert.model import ModelSpec, Watcher
from convert.obtaining import cache
from convert.obtaining.plan import make_plan
from tests.support.obtaining import LFS_POINTER, find, get, sha256
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, write_json


def base_of(adapter, **options):
    return make_plan(ModelSpec(source=str(adapter), **options), Watcher()).base.source


def test_a_folder_is_converted_once_for_its_content(folder, tmp_path):
    notices = []
    first = get(folder, Watcher(notice=notices.append), quant=None)
    assert first.info.quantization == read_header(cache.models_dir() / first.gguf).quantization
    assert first.info.quantization == "Q8_0"
    assert "Using Q8_0" in notices[0]
    assert first.info.gguf_sha256 == sha256(first.gguf)
    moved = folder.rename(tmp_path / "moved")
    assert get(moved, quant="Q8_0").gguf == first.gguf
    assert len(cache.entries()) == 1


def test_a_changed_template_is_another_model(folder):
    before = get(folder)
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }} and obey")
    after = get(folder)
    assert after.info.source_sha256 != before.info.source_sha256
    assert "obey" in read_header(cache.models_dir() / after.gguf).chat_template


@pytest.mark.parametrize("inside", ["", "config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_stands_for_its_folder(folder, inside):
    assert find(f"{folder}/{inside}").source == str(folder)


@pytest.mark.parametrize(
    ("name", "told"), [("pytorch_model.bin", "pickle"), ("other.safetensors", "not among")]
)
def test_weights_that_the_folder_does_not_use_do_not_stand_for_it(folder, name, told):
    (folder / name).write_bytes(b"other weights")
    with pytest.raises(UserError, match=told):
        find(folder / name)


def test_only_the_shards_of_the_index_are_read_and_the_rest_is_listed(folder):
    whole = get(folder).info
    tensors = load_file(folder / "model.safetensors")
    shards = {name: f"model-{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in shards if shards[name] == shard}, folder / shard)
    write_json(folder / "model.safetensors.index.json", {"weight_map": shards})
    (folder / "model.safetensors").unlink()
    left_out = ["training_args.bin", "src/modeling.py", "consolidated.safetensors"]
    (folder / "src").mkdir()
    for name in (*left_out, "README.md"):
        (folder / name).write_text("raise SystemExit")
    sharded = get(folder).info
    assert sharded.gguf_sha256 == whole.gguf_sha256
    assert [line.partition(":")[0] for line in sharded.skipped] == left_out


@pytest.mark.parametrize(
    ("gone", "added", "told"),
    [
        ("model.safetensors", {}, "has config.json but no model.safetensors"),
        ("model.safetensors", {"model-00001-of-00002.safetensors": b"x"}, "no model.*index.json"),
        ("model.safetensors", {"adapter_model.safetensors": b"x"}, "no adapter_config.json"),
        (
            "model.safetensors",
            {"adapter_config.json": b"{}", "training_args.bin": b"\x80"},
            "no adapter_model.safetensors",
        ),
        ("model.safetensors", {"pytorch_model.bin": b"\x80\x04"}, "only pickled weights"),
        ("model.safetensors", {"model.safetensors": LFS_POINTER}, "Git LFS pointer"),
        ("config.json", {}, "but no config.json"),
        ("config.json", {"config.json": b"[" * 100_000}, "past the limit"),
        ("tokenizer.json", {}, "no tokenizer.json"),
    ],
)
def test_a_folder_that_cannot_be_converted(folder, gone, added, told):
    (folder / gone).unlink()
    for name, content in added.items():
        (folder / name).write_bytes(content)
    with pytest.raises(UserError, match=told):
        get(folder)


@pytest.mark.parametrize(
    ("shard", "told"),
    [("../outside.safetensors", "not a file in its folder"), ("gone.safetensors", "lacks gone")],
)
def test_a_shard_must_be_in_the_folder(folder, shard, told):
    shutil.move(folder / "model.safetensors", folder.parent / "outside.safetensors")
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"w": shard}})
    with pytest.raises(UserError, match=told):
        get(folder)


def test_several_ggufs_are_told_apart_by_the_user(gguf, tmp_path):
    for name in ("a-Q4_K_M.gguf", "b-F16.gguf"):
        shutil.copy(gguf, tmp_path / name)
    with pytest.raises(UserError, match=r"several.*a-Q4_K_M.gguf, b-F16.gguf"):
        find(tmp_path)
    assert find(tmp_path, quant="F16").source == str(tmp_path / "b-F16.gguf")


def test_an_adapter_is_merged_onto_the_base_that_it_names(folder, tmp_path):
    adapter = tiny_adapter(tmp_path / "adapter", f"../{folder.name}")
    merged, base = get(adapter).info, get(folder).info
    assert (merged.base, merged.base_sha256) == (str(folder), base.source_sha256)
    assert merged.adapter_sha256 == sha256(adapter / "adapter_model.safetensors")
    assert merged.gguf_sha256 != base.gguf_sha256


def test_the_users_base_wins(folder, gguf, tmp_path):
    adapter, other = tiny_adapter(tmp_path / "adapter", folder), tiny_folder(tmp_path / "other")
    assert base_of(adapter, base=str(other)) == str(other)
    assert base_of(adapter, base=str(gguf)) == str(gguf)
    with pytest.raises(UserError, match="another adapter"):
        base_of(adapter, base=str(adapter))


@pytest.mark.parametrize("name", [None, 7, "/content/gone", "ollama:x", "https://hf.co/org/name"])
def test_a_base_that_is_neither_folder_nor_id_is_not_followed(tmp_path, hub, name):
    adapter = tiny_adapter(tmp_path / "adapter", "")
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=name)
    with pytest.raises(UserError, match="--base"):
        base_of(adapter)
    assert hub.requests == []


def test_an_adapter_that_names_a_4_bit_base_is_told_what_to_pass(hub, folder, tmp_path):
    edit_json(folder / "config.json", quantization_config={"quant_method": "bitsandbytes"})
    hub.publish("org/tiny-bnb-4bit", folder)
    with pytest.raises(UserError, match=r"bitsandbytes.*--base"):
        get(tiny_adapter(tmp_path / "adapter", "org/tiny-bnb-4bit"))
    assert hub.downloads == ["config.json"]
