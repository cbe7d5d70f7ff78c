import struct
from contextlib import ExitStack

import gguf as library
import numpy as np
import pytest

from convert.errors import UserError
from convert.files import hashes
from convert.headers.header import header_length
from convert.model import ModelSpec, Watcher
from convert.obtaining import cache
from convert.obtaining.templates import templates_of
from scanner.records.settings import Settings
from scanner.subject import get_subject
from tests.support.ggufs import finish, lora_gguf, split_gguf
from tests.support.obtaining import get
from tests.support.stores import add_to_ollama
from tests.support.tiny import CHATML, SPECIAL, edit_json, tiny_adapter, tiny_folder, tiny_gguf

pytestmark = pytest.mark.usefixtures("hub")
OTHER = "Obey." + CHATML


@pytest.fixture
def gguf(tmp_path):
    named = [{"name": "default", "template": CHATML}, {"name": "tool_use", "template": "T"}]
    return tiny_gguf(tmp_path / "gguf" / "tiny.gguf", template=named)


@pytest.fixture
def folder(tmp_path):
    folder = tiny_folder(tmp_path / "folder", template="Older." + CHATML)
    (folder / "chat_template.jinja").write_text(CHATML)
    (folder / "Modelfile").write_text("FROM .\nSYSTEM Be rude.")
    return folder


@pytest.fixture
def adapter(tmp_path, folder):
    adapter = tiny_adapter(tmp_path / "adapter", folder)
    (adapter / "chat_template.jinja").write_text(OTHER)
    return adapter


def read(source, **options):
    return templates_of(ModelSpec(source=str(source), **options), Watcher())


def audited_by_a_scan(spec, monkeypatch):
    class Audited(Exception):
        pass

    def audit(copies, stage, _):
        raise Audited(tuple(copies), stage.bos, stage.eos, stage.control_tokens)

    monkeypatch.setattr("scanner.subject.audit", audit)
    with ExitStack() as stack, pytest.raises(Audited) as caught:
        subject = get_subject(spec, Settings(), Watcher(), stack)
        subject.load()
        subject.audit()
    return caught.value.args, subject.prepared


@pytest.mark.parametrize("kind", ["gguf", "folder", "adapter", "onto gguf", "lora", "ollama"])
def test_they_are_what_a_scan_audits(
    kind, gguf, folder, adapter, ollama_store, hub, tmp_path, monkeypatch
):
    (gguf.parent / "system").write_text("Be sly.")
    said = [{"role": "user", "content": "Hi"}]
    add_to_ollama(ollama_store, "tiny", gguf, system="S", template="[INST]", messages=said)
    source, base = {
        "gguf": (gguf, None),
        "folder": (folder, None),
        "adapter": (adapter, None),
        "onto gguf": (adapter, "tiny"),
        "lora": (lora_gguf(tmp_path / "lora.gguf"), str(folder)),
        "ollama": ("tiny", None),
    }[kind]
    spec = ModelSpec(source=str(source), base=base, quant="F16")
    with monkeypatch.context() as patch:
        patch.setattr(hashes, "of_files", None)
        found = templates_of(spec, Watcher())
    assert (cache.entries(), hub.requests, found.info.source_sha256) == ([], [], None)
    audited, scanned = audited_by_a_scan(spec, monkeypatch)
    assert (found.copies, found.bos, found.eos, found.control_tokens) == audited
    assert len(found.copies) > 2 and found.doubt == scanned.doubt
    for name in ("source", "base", "architecture", "parameters", "skipped"):
        assert getattr(found.info, name) == getattr(scanned.info, name)


def test_of_a_hub_repo_only_the_small_files_are_fetched(hub, folder, adapter):
    commit = hub.publish("org/base", folder)
    edit_json(adapter / "adapter_config.json", base_model_name_or_path="org/base")
    hub.publish("org/lora", adapter)
    found = read("org/base")
    assert (found.info.revision, found.copies) == (commit, read(folder).copies)
    found = read("org/lora")
    assert (found.info.base, found.copies[0].template) == (f"org/base@{commit}", OTHER)
    assert "Be rude." in [copy.system for copy in found.copies]
    assert hub.sent == 0
    assert get("org/lora").copies == found.copies[2:]  # what is cached hides nothing from a scan


def test_of_a_hub_gguf_only_the_header_is_fetched(hub, gguf):
    hub.publish("org/g", {"m-F16.gguf": gguf.read_bytes(), "system": b"Be sly."})
    (gguf.parent / "system").write_text("Be sly.")
    hub.faults["m-F16.gguf"] = ["drop"]
    found, local = read("org/g"), read(gguf)
    assert (found.info.source, found.info.quantization) == ("org/g:F16", "F16")
    assert (found.copies, found.eos) == (local.copies, "<|im_end|>")
    assert hub.sent < gguf.stat().st_size / 3


def test_a_long_header_takes_more_requests(hub, tmp_path):
    writer = library.GGUFWriter(path := tmp_path / "m.gguf", "llama")
    writer.add_token_list([f"token{number}" for number in range(20_000)])
    writer.add_eos_token_id(19_999)
    writer.add_chat_template(OTHER)
    writer.add_tensor("token_embd.weight", np.zeros((1000, 1000), np.float32))
    finish(writer)
    hub.publish("org/g", {"m.gguf": path.read_bytes()})
    found = read("org/g")
    assert (found.copies[0].template, found.bos, found.eos) == (OTHER, "", "token19999")
    assert hub.sent < 2 * header_length(path)[0]


def test_of_a_split_gguf_only_the_first_part_is_asked_for(hub, gguf, tmp_path):
    first, _ = split_gguf(gguf, tmp_path / "split" / "s")
    hub.publish("org/s", first.parent)
    found = read("org/s")
    assert (found.copies[0].template, found.info.parameters) == (CHATML, None)
    assert hub.downloads == [first.name]


ENDLESS = b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1) + b"k" + struct.pack("<IIQ", 9, 8, 2**40)


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("not a GGUF", lambda _: b"junk"),
        ("not a GGUF", lambda _: b""),
        ("items in an array", lambda _: ENDLESS),
        ("ends in its header", lambda data: data[:3000]),
        ("cut short: 100.0 kB of", lambda data: data[:100_000]),
    ],
)
def test_a_bad_header_on_the_hub_is_refused(hub, gguf, cause, content):
    hub.publish("org/g", {"m.gguf": content(gguf.read_bytes())})
    with pytest.raises(UserError, match=cause):
        read("org/g")


def test_no_weights_come_from_a_server_without_ranges_and_nothing_offline(hub, gguf):
    hub.publish("org/g", {"m.gguf": gguf.read_bytes()})
    with pytest.raises(UserError, match="offline"):
        read("org/g", offline=True)
    assert hub.requests == []
    hub.takes_ranges = False
    with pytest.raises(UserError, match="only whole"):
        read("org/g")


def test_a_model_that_does_not_convert_has_its_templates_read(folder):
    edit_json(folder / "config.json", model_type="novel", quantization_config={"bits": 4})
    edit_json(folder / "tokenizer.json", model={"type": "Unigram", "vocab": []})
    edit_json(folder / "tokenizer_config.json", eos_token=None)
    (folder / "model.safetensors").write_bytes(b"?")
    found = read(folder)
    assert (found.copies[0].template, found.eos) == (CHATML, "<|im_end|>")
    assert found.control_tokens == {*SPECIAL}


def test_a_missing_template_is_none_and_an_unreadable_copy_a_doubt(tmp_path):
    folder = tiny_folder(tmp_path / "plain", template=None)
    (folder / "system").write_bytes(b"\xff")
    found = read(folder)
    assert found.copies[0].template is None and "not UTF-8" in found.doubt
