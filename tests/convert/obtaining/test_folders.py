"""Folders of models, and damaged files in lists."""

import os
import shutil

import gguf as library
import numpy as np
import pytest

from convert.errors import Stopped, UserError
from convert.headers import header
from convert.model import ModelSpec, Watcher
from convert.obtaining import inventory
from convert.obtaining.inventory import in_folder, is_collection
from convert.obtaining.obtain import preview
from convert.obtaining.stores import list_folder, list_models
from tests.support.ggufs import finish, split_gguf
from tests.support.stores import add_to_hub_cache, add_to_ollama
from tests.support.tiny import tiny_adapter, tiny_folder, tiny_gguf

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    return path


def part(path, architecture, kind=None):
    writer = library.GGUFWriter(path, architecture)
    if kind:
        writer.add_type(kind)
    finish(writer)


def held(root):
    def state(each):
        return "scan" if each.plan else each.refusal.problem if each.refusal else "other"

    found = in_folder(root, "F16", Watcher())
    assert len({each.name for each in found}) == len(found)
    return {each.name: state(each) for each in found}


def test_every_model_in_a_folder_is_held_once(root, gguf, hub):
    put(root / "a.gguf", gguf)
    put(root / "deep" / "down" / "nameless", gguf)
    put(root / "firmware.bin", b"?")
    split_gguf(gguf, root / "split" / "s")
    base = tiny_folder(root / "base")
    tiny_adapter(base / "runs" / "lora", base)
    add_to_hub_cache(root / "cache", "org/m", {"m.gguf": gguf})
    part(root / "mmproj.gguf", "clip")
    part(root / "small.gguf", "eagle3")
    part(root / "weighing.gguf", "", "imatrix")
    put(root / "picture" / "style.safetensors", b"?")
    found = held(root)
    [cached] = [name for name in found if name.startswith("cache/")]
    models = ("a.gguf", "deep/down/nameless", "split/s-00001-of-00002.gguf", "base")
    assert found == {
        **dict.fromkeys((*models, "base/runs/lora", cached), "scan"),
        **dict.fromkeys(("mmproj.gguf", "small.gguf", "weighing.gguf", "picture"), "other"),
    }
    assert hub.requests == []


def test_what_is_damaged_is_held_with_its_refusal(root, gguf):
    put(root / "cut.gguf", gguf.read_bytes()[:100_000])
    put(root / "junk.gguf", b"junk")
    split_gguf(gguf, root / "s")[0].unlink()
    (tiny_folder(root / "pickled") / "model.safetensors").rename(root / "pickled" / "model.bin")
    (root / "usb").symlink_to(root / "unplugged")
    found = held(root)
    causes = {"cut.gguf": "cut short", "junk.gguf": "not a GGUF", "pickled": "pickled weights"}
    causes |= {"s-00002-of-00002.gguf": "lacks s-00001", "usb": "not there"}
    assert found.keys() == causes.keys()
    assert all(cause in found[name] for name, cause in causes.items()), found


def test_links_in_a_circle_lead_nowhere(root, gguf):
    put(root / "in" / "a.gguf", gguf)
    put(root.parent / "beside.gguf", gguf)
    for name, target in (("in/back", root), ("up", root.parent), ("self", root / "self")):
        (root / name).symlink_to(target)
    assert held(root) == {"in/a.gguf": "scan"}


def test_what_lies_past_a_limit_is_said_to_be_unsearched(root, gguf, monkeypatch):
    deepest = root.joinpath(*"d" * inventory.MAX_DEPTH)
    put(deepest / "a.gguf", gguf)
    put(deepest / "more" / "b.gguf", gguf)
    reached, refusal = held(root).values()
    assert reached == "scan" and "more than 8 deep" in refusal
    monkeypatch.setattr(inventory, "MAX_ENTRIES", 3)
    [refusal] = held(root).values()
    assert "more than 3 files" in refusal


def test_a_walk_can_be_stopped_and_needs_a_folder(root):
    def stop():
        raise Stopped

    with pytest.raises(Stopped):
        in_folder(root, None, Watcher(check=stop))
    with pytest.raises(UserError, match="no folder"):
        in_folder(root / "none", None, Watcher())


def test_a_folder_that_scans_as_one_model_is_no_collection(root, gguf):
    tiny_adapter(tiny_folder(root / "whole") / "checkpoint-1", "org/base")
    for step in (1, 2):
        tiny_folder(root / "run" / f"checkpoint-{step}")
    put(root / "one" / "m.gguf", gguf)
    part(root / "one" / "mmproj.gguf", "clip")
    split_gguf(gguf, root / "split" / "s")
    put(tiny_folder(root / "broken") / "config.json", b"{")
    put(root / "broken" / "m.gguf", gguf)
    (root / "empty").mkdir()
    (root / "parts").mkdir()
    part(root / "parts" / "mmproj.gguf", "clip")
    assert not any(map(is_collection, [*root.iterdir(), gguf, root / "none"]))
    assert is_collection(root)


def test_several_models_or_a_deep_one_make_a_collection(root, gguf):
    for name in ("two/m-F16.gguf", "two/m-Q8_0.gguf", "deep/a/b/m.gguf"):
        put(root / name, gguf)
    tiny_folder(root / "folders" / "this")
    tiny_folder(root / "folders" / "that")
    assert all(map(is_collection, root.iterdir()))
    assert not is_collection(root / "two", "Q8_0")


def test_a_picker_lists_only_a_folders_own_entries(root, gguf):
    put(root / "a.gguf", gguf)
    put(root / "cut.gguf", gguf.read_bytes()[:100_000])
    put(root / "junk-Q8_0.gguf", b"junk")
    put(root / "mmproj-junk.gguf", b"junk")
    part(root / "eyes.gguf", "clip")
    split_gguf(gguf, root / "s")
    tiny_adapter(root / "lora", tiny_folder(root / "base"))
    for name in ("one/m.gguf", "two/a.gguf", "two/b.gguf", "far/down/here/m.gguf"):
        put(root / name, gguf)
    rows = {row.name: (row.quantization, row.damage, row.fits_memory) for row in list_folder(root)}
    whole = f"{gguf.stat().st_size / 1000:.1f} kB"
    assert rows == {
        **dict.fromkeys(("a.gguf", "s-00001-of-00002.gguf", "one"), ("F16", None, True)),
        "cut.gguf": ("F16", f"cut short: 100.0 kB of {whole}", False),
        "junk-Q8_0.gguf": ("Q8_0", "not a GGUF file", False),
        "base": (None, None, True),
        "lora": ("LoRA", None, True),
    }
    assert [row.source for row in list_folder(root / "base")] == [str(root / "base")]


def test_listing_a_folder_never_raises(root, gguf):
    (root / "self").symlink_to(root / "self")
    put(root / os.fsdecode(b"\xff.gguf"), gguf)
    for path in (root, root / "self", root / "none", root / "a\0b", root / ("x" * 999), gguf):
        assert list_folder(path) == []


@pytest.mark.parametrize(
    ("kept", "damage"), [(-1, "cut short: it lacks 1 byte"), (3000, "it ends in its header")]
)
def test_a_cut_file_is_marked_in_a_store_and_has_no_preview(ollama_store, gguf, root, kept, damage):
    cut = put(root / "cut.gguf", gguf.read_bytes()[:kept])
    add_to_ollama(ollama_store, "cut", cut)
    [row] = list_models()
    assert damage in row.damage and not row.fits_memory
    with pytest.raises(UserError, match=r"cut short.*Download the file again"):
        preview(ModelSpec(source=str(cut)))


def test_a_cut_later_part_is_damage_too(root, gguf):
    os.truncate(split_gguf(gguf, root / "s")[1], 9000)
    [row] = list_folder(root)
    assert row.damage.startswith("cut short: 9.0 kB of")
    with pytest.raises(UserError, match="cut short"):
        preview(ModelSpec(source=row.source))


def test_a_whole_file_is_known_without_reading_its_vocabulary(root, gguf, monkeypatch):
    writer = library.GGUFWriter(root / "m.gguf", "llama")
    writer.add_token_list([".weight", "ab", "self.weight", "c"])
    writer.add_tensor("token_embd.weight", np.zeros((3, 8), np.float32))
    finish(writer)
    shutil.copy(gguf, root)
    monkeypatch.setattr(header, "read_layout", None)
    assert [row.damage for row in list_folder(root)] == [None, None]
