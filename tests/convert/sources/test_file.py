import os
import shutil
import sys
from pathlib import Path

import pytest

from convert.errors import UserError
from convert.model import Watcher
from tests.support.ggufs import lora_gguf, split_gguf
from tests.support.obtaining import LFS_POINTER, get, sha256


@pytest.mark.parametrize(
    "typed",
    [
        "{home}/my models/A.GGUF",
        "~/my models/A.GGUF",
        "  '~/my models/A.GGUF' \r\n",
        '"{home}/my models/A.GGUF"',
        r"~/my\ models/A.GGUF",
        "file://{home}/my%20models/A.GGUF",
        "./my models/../my models/A.GGUF",
        "my models/",
    ],
)
def test_a_path_as_people_type_it(typed, gguf, monkeypatch):
    path = Path.home() / "my models" / "A.GGUF"
    path.parent.mkdir()
    shutil.copy(gguf, path)
    monkeypatch.chdir(Path.home())
    prepared = get(typed.format(home=Path.home()))
    assert prepared.gguf == prepared.info.source == str(path)
    assert prepared.info.gguf_sha256 == prepared.info.source_sha256 == sha256(gguf)


def test_a_gguf_is_known_by_its_content_and_scanned_as_it_is(gguf, tmp_path):
    notices = []
    blob = shutil.copy(gguf, tmp_path / "blob")
    info = get(blob, Watcher(notice=notices.append), quant="Q4_0", base="org/name").info
    assert (info.architecture, info.quantization, info.base) == ("llama", "F16", None)
    assert "not as Q4_0" in notices[0]


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("m.gguf", b"", "is empty"),
        ("m.gguf", LFS_POINTER, "Git LFS pointer"),
        ("m.gguf", b"<!doctype html>" * 9, "GGUF"),
        ("m.bin", b"\x80\x04", "pickle"),
        ("m.safetensors", b"\0" * 64, "config.json"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, name, content, told):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=told):
        get(tmp_path / name)


def test_a_cut_file(gguf, tmp_path):
    (tmp_path / "m.gguf").write_bytes(gguf.read_bytes()[:-1000])
    with pytest.raises(UserError, match="cut"):
        get(tmp_path / "m.gguf")


@pytest.mark.parametrize(
    "typed", ["", "''", "a\0b", "nothing", "models/x.gguf", "~nobody-at-all/x", "/" + "x" * 9000]
)
def test_a_missing_path_asks_no_hub(typed, hub):
    with pytest.raises(UserError, match=r"no file or folder|No model was named"):
        get(typed)
    assert hub.requests == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and any bytes in a name")
def test_odd_files_are_refused_without_waiting(gguf, tmp_path):
    os.mkfifo(tmp_path / "pipe.gguf")
    with pytest.raises(UserError, match="neither a GGUF"):
        get(tmp_path / "pipe.gguf")
    with pytest.raises(UserError, match="not valid Unicode"):
        get(shutil.copy(gguf, tmp_path / os.fsdecode(b"\xff.gguf")))


def test_any_part_of_a_split_model_stands_for_all(gguf, tmp_path):
    first, second = split_gguf(gguf, tmp_path / "m")
    prepared = get(second)
    assert prepared == get(first) == get(tmp_path)
    assert prepared.gguf == str(first)
    assert prepared.info.parameters == get(gguf).info.parameters
    assert prepared.info.gguf_bytes == first.stat().st_size + second.stat().st_size
    second.write_bytes(second.read_bytes()[:-1] + b"\x01")
    assert get(first).info.gguf_sha256 != prepared.info.gguf_sha256


def test_a_split_model_needs_every_part_under_its_name(gguf, tmp_path):
    first, second = split_gguf(gguf, tmp_path / "m")
    second.unlink()
    with pytest.raises(UserError, match="lacks m-00002-of-00002"):
        get(first)
    with pytest.raises(UserError, match="in 2 parts"):
        get(first.rename(tmp_path / "renamed.gguf"))


def test_a_lora_goes_over_its_base(gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf")
    prepared = get(lora, base=gguf)
    assert (prepared.gguf, prepared.loras) == (str(gguf), (str(lora),))
    info = prepared.info
    assert (info.source, info.base) == (str(lora), str(gguf))
    assert (info.adapter_sha256, info.base_sha256) == (sha256(lora), sha256(gguf))


def test_a_lora_without_a_fitting_base(gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf", "qwen3")
    for base in (None, lora):
        with pytest.raises(UserError, match="--base"):
            get(lora, base=base)
    with pytest.raises(UserError, match="not a LoRA for"):
        get(lora, base=gguf)
