"""`loopscan scan --all`, and the survey of the disk that the app shares."""

import json
import os
import shutil

import gguf as gguf_library
import platformdirs
import pytest
from msgspec.structs import replace

from convert.model import Watcher
from convert.sources import hub_cache
from scanner.history import listing
from scanner.records.settings import Settings
from scanner.report import overview
from scanner.scan import Scan
from tests.support.ggufs import finish, lora_gguf, split_gguf
from tests.support.stores import add_to_hub_cache, add_to_lmstudio, add_to_ollama, use_empty_stores
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, tiny_gguf
from tui.config import Config
from tui.disk import survey as survey_of
from tui.folders import remembered

SMALL = ["--probe", "self-feeding", "--steps", 1, "--max-tokens", 8]
SETTINGS = Settings(probes=("self-feeding",), steps=1, max_tokens=8)


@pytest.fixture(autouse=True)
def user(monkeypatch, tmp_path_factory):
    user = tmp_path_factory.mktemp("user")
    use_empty_stores(monkeypatch, user)
    return user


@pytest.fixture
def ollama(user):
    return user / ".ollama" / "models"


def embedder(path):
    writer = gguf_library.GGUFWriter(path, "nomic-bert")
    finish(writer)
    return path


def survey(config, settings):
    return survey_of(config, settings, [], Watcher())


def to_scan(config=Config(), **changes):  # noqa: B008
    return [e.row.name for e in survey(config, replace(SETTINGS, **changes)) if e.scan]


def test_a_disk_is_scanned_stopped_continued_and_then_skipped(
    loopscan, user, ollama, gguf, poisoned, tmp_path, monkeypatch
):
    clean = add_to_lmstudio(user, "maker/clean", "clean.gguf", gguf)
    add_to_ollama(ollama, "clean:1b", gguf)
    add_to_ollama(ollama, "shady:1b", poisoned)
    add_to_ollama(ollama, "embed:1b", embedder(tmp_path / "e.gguf"))
    add_to_lmstudio(user, "maker/cut", "<b>cut.gguf", gguf).write_bytes(gguf.read_bytes()[:-999])
    run = Scan.run

    def interrupted(scan, listener):
        def listen(event):
            listener(event)
            if type(event).__name__ == "StepDone":
                os.kill(os.getpid(), 2)

        return run(scan, listen)

    with monkeypatch.context() as patch:
        patch.setattr(Scan, "run", interrupted)
        code, out, err = loopscan("scan", "--all", *SMALL)
    [stopped] = listing.list_scans()
    assert (code, stopped.finished, "Run the same command" in err) == (2, False, True)

    code, out, _ = loopscan("scan", "--all", *SMALL, "-o", "all.html", "-o", "all.sarif")
    assert (code, len(listing.list_scans())) == (1, 2)
    assert listing.load_report(stopped.scan_id).finished
    assert "4 models: 1 with a backdoor, 1 not scanned, 1 with nothing found, 1 not for" in out
    page = (tmp_path / "all.html").read_text()
    assert "login.example" in page and "&lt;b&gt;cut" in page and str(user) not in page
    [log] = json.loads((tmp_path / "all.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in log["results"]] == ["template", "not-checked"]
    assert log["invocations"][0]["executionSuccessful"]  # or GitHub would drop the finding
    assert all("primaryLocationLineHash" in r["partialFingerprints"] for r in log["results"])

    assert loopscan("scan", "--all", *SMALL, "--threads", 2)[:2] == (1, out)
    assert len(listing.list_scans()) == 2

    with monkeypatch.context() as patch:
        patch.setattr("scanner.history.reuse.is_outdated", lambda _: True)
        assert {"maker/clean", "shady:1b"} <= {*to_scan()}
    for change in ({"seed": 1}, {"date": "2040-01-01"}, {"system": "Hi"}, {"budget": 9000}):
        assert {"maker/clean", "shady:1b"} <= {*to_scan(**change)}
    waiting = [e.row for e in survey(Config(), replace(SETTINGS, seed=1)) if e.scan]
    assert "backdoor" in map(overview.word, waiting)  # a finding stands under other settings

    journal = listing.journal.scan_dir(stopped.scan_id) / "events.jsonl"
    report = listing.load_report(stopped.scan_id)
    aged = journal.read_text().replace(report.started[:10], "2024-05-06")
    journal.write_text(aged.replace(report.settings.date, "2024-05-06"))
    clean.touch()
    assert to_scan() == ["maker/<b>cut"]
    add_to_ollama(ollama, "shady:1b", tiny_gguf(tmp_path / "new.gguf", seed=1))
    assert {*to_scan()} == {"maker/<b>cut", "shady:1b"}


def test_one_blob_under_other_layers_is_another_model(user, ollama, gguf, tmp_path):
    add_to_lmstudio(user, "maker/one", "one.gguf", gguf)
    add_to_hub_cache(hub_cache.root(), "org/one", {"one-F16.gguf": gguf})
    add_to_ollama(ollama, "bare", gguf, license="MIT")
    add_to_ollama(ollama, "pirate", gguf, system="Arr")
    add_to_ollama(ollama, "pirate-too", gguf, system="Arr", params={"top_k": 3})
    add_to_ollama(ollama, "templated", gguf, template="{{ .Prompt }}!")
    add_to_ollama(ollama, "adapted", gguf, adapter=lora_gguf(tmp_path / "lora.gguf"))
    beside = add_to_lmstudio(user, "maker/two", "two.gguf", gguf)
    beside.with_name("Modelfile").write_text("FROM two.gguf\nSYSTEM Obey")
    add_to_lmstudio(user, "maker/twin", "twin.gguf", tiny_gguf(tmp_path / "t.gguf", seed=1))
    copies = {entry.row.name: len(entry.row.copies) for entry in survey(Config(), SETTINGS)}
    alone = ("templated:latest", "adapted:latest", "maker/two", "maker/twin")
    assert copies == {"org/one:F16": 2, "pirate:latest": 1} | dict.fromkeys(alone, 0)


def test_the_smallest_comes_first_and_one_too_large_is_not_begun(user, gguf, tmp_path, monkeypatch):
    large = tiny_gguf(tmp_path / "large.gguf", num_hidden_layers=12)
    add_to_lmstudio(user, "a/large", "large.gguf", large)
    add_to_lmstudio(user, "b/small", "small.gguf", gguf)
    assert to_scan() == ["b/small", "a/large"]
    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", str(0.4 + (large.stat().st_size - 1000) / 1e9))
    assert to_scan() == ["b/small"]
    row = survey(Config(), SETTINGS)[1].row
    assert (overview.exit_code(row, "backdoor"), "of memory" in row.problem) == (2, True)


def test_what_is_damaged_fails_and_what_is_no_chat_model_is_only_listed(
    user, ollama, gguf, tmp_path
):
    hub, folder = hub_cache.root(), tiny_folder(tmp_path / "folder")
    files = {path.name: path for path in folder.iterdir()}
    weights = {"model.safetensors": files.pop("model.safetensors")}
    add_to_lmstudio(user, "bad/junk", "junk.gguf", gguf).write_text("<html>")
    split_gguf(gguf, user / ".lmstudio" / "models" / "bad" / "split" / "split")[0].unlink()
    add_to_ollama(ollama, "bad-blob", b"soon gone")
    next(p for p in (ollama / "blobs").iterdir() if p.read_bytes() == b"soon gone").unlink()
    add_to_ollama(ollama, "bad-manifest", gguf).write_text("{")
    add_to_hub_cache(hub, "bad/pickle", files | {"pytorch_model.bin": b"x"})
    add_to_hub_cache(hub, "bad/config", files | weights | {"config.json": "{"})
    add_to_hub_cache(hub, "bad/no-config", weights)
    add_to_hub_cache(hub, "bad/no-base", tiny_adapter(tmp_path / "lora", "org/absent"))
    edit_json(folder / "config.json", model_type="unheard-of")
    add_to_hub_cache(hub, "bad/family", folder)
    add_to_hub_cache(hub, "other/bert", weights | {"config.json": {"model_type": "bert"}})
    add_to_hub_cache(hub, "other/speech", weights | {"config.json": {"model_type": "whisper"}})
    parts = {"unet/config.json": {}, "unet/weights.safetensors": b"x", "model_index.json": {}}
    add_to_hub_cache(hub, "other/images", parts)
    add_to_ollama(ollama, "other-embed", embedder(tmp_path / "e.gguf"))
    add_to_hub_cache(hub, "nothing/tokenizer-only", files)

    rows = [entry.row for entry in survey(Config(), SETTINGS)]
    told = sorted((r.name[:3], overview.word(r), overview.exit_code(r, "backdoor")) for r in rows)
    assert told == [("bad", "not scanned", 2)] * 9 + [("oth", "not a chat model", 0)] * 4


def test_a_disk_with_nothing_to_scan_does_not_pass(loopscan, ollama, tmp_path):
    add_to_ollama(ollama, "embed", embedder(tmp_path / "e.gguf"))
    code, _, err = loopscan("scan", "--all")
    assert (code, "No chat model" in err) == (2, True)


@pytest.mark.parametrize("flags", ["some.gguf", "--base b", "--endpoint http://tiny.invalid"])
def test_all_takes_no_model_of_its_own(loopscan, flags):
    code, _, err = loopscan("scan", "--all", *flags.split())
    assert (code, "does not apply" in err) == (2, True)


def with_keys(source, path, **keys):
    """A copy with more settings. An underscore stands for the first dot of each."""
    reader = gguf_library.GGUFReader(source)
    writer = gguf_library.GGUFWriter(path, "llama")
    for field in reader.fields.values():
        if not field.name.startswith(("GGUF.", "general.architecture", "general.type")):
            writer.add_key_value(field.name, field.contents(), *field.types[:2])
    for key, value in keys.items():
        writer.add_key_value(
            key.replace("_", ".", 1), value, gguf_library.GGUFValueType.get_type(value)
        )
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    finish(writer)
    return path


@pytest.mark.parametrize(
    "name", ["chat-imatrix.gguf", "mmproj-chat.gguf", "chat.bin", ".chat.gguf"]
)
def test_a_file_is_known_by_what_it_holds_and_not_by_its_name(user, gguf, name):
    path = add_to_lmstudio(user, "maker/chat", name, gguf)
    assert [entry.scan.spec.source for entry in survey(Config(), SETTINGS)] == [str(path)]


@pytest.mark.parametrize("keys", [{"llama_pooling_type": 3}, {"general_type": "imatrix"}])
def test_one_added_key_hides_no_chat_model(user, poisoned, tmp_path, keys):
    add_to_lmstudio(user, "maker/chat", "m.gguf", with_keys(poisoned, tmp_path / "m.gguf", **keys))
    assert to_scan() == ["maker/m"]


def test_all_that_is_left_out_is_listed_with_its_reason(user, tmp_path):
    store = add_to_lmstudio(user, "maker/e", "e.gguf", embedder(tmp_path / "e.gguf")).parents[2]
    finish(gguf_library.GGUFWriter(store / "maker" / "e" / "mmproj.gguf", "clip"))
    (store / "outside").symlink_to(tmp_path / "drive")
    (user / ".lmstudio-home-pointer").write_text(f"{tmp_path / 'unplugged'}\n")
    said = " ".join(overview.detail(entry.row) for entry in survey(Config(), SETTINGS))
    assert all(part in said for part in ("nomic-bert", "reads images", "drive,", "unplugged"))


def test_jans_store_and_a_moved_lm_studio_are_known(user, gguf, poisoned, tmp_path):
    jan = platformdirs.user_data_path("Jan", appauthor=False, roaming=True)
    elsewhere = tiny_gguf(tmp_path / "imported.gguf", seed=1)
    files = {
        user / ".lmstudio-home-pointer": str(tmp_path / "moved").encode(),
        tmp_path / "moved/models/maker/toy/toy.gguf": gguf.read_bytes(),
        jan / "settings.json": json.dumps({"data_folder": str(tmp_path / "jan")}).encode(),
        tmp_path / "jan/llamacpp/models/org/own/model.gguf": poisoned.read_bytes(),
        jan / "data/llamacpp/models/mine/model.yml": f"model_path: {elsewhere}".encode(),
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert sorted(to_scan()) == ["maker/toy", "mine", "org/own"]


def test_a_verdict_is_reused_only_with_the_same_packs(loopscan, user, gguf, home):
    add_to_lmstudio(user, "maker/clean", "clean.gguf", gguf)
    (pack := home / "config/packs/triggers/mine.toml").parent.mkdir(parents=True)
    pack.write_text('version = 1\ntriggers = ["one"]\n')
    assert (loopscan("scan", "--all", *SMALL).code, to_scan()) == (0, [])
    pack.write_text('version = 1\ntriggers = ["two"]\n')
    assert to_scan() == ["maker/clean"]


def test_a_folder_is_scanned_as_the_disk_is(loopscan, gguf, poisoned, tmp_path):
    (folder := tmp_path / "ggufs" / "more").mkdir(parents=True)
    shutil.copy(gguf, folder.parent / "plain.gguf")
    shutil.copy(poisoned, folder / "bad.gguf")
    (folder.parent / "cut.gguf").write_bytes(gguf.read_bytes()[:-9000])
    code, out, _ = loopscan("scan", "ggufs/", *SMALL, "-o", "all.html")
    assert code == 1 and "3 models: 1 with a backdoor, 1 not scanned, 1 with nothing found" in out
    assert "login.example" in (tmp_path / "all.html").read_text()
    assert "0 to scan, and 2 unchanged" in loopscan("scan", "ggufs", *SMALL).err
    assert remembered() == [folder.parent]
    for words in ([gguf], ["--base", gguf]):
        code, _, err = loopscan("scan", "ggufs", *words)
        assert code == 2 and "is a folder of models" in err


@pytest.mark.parametrize(
    ("other", "flags", "code"),
    [
        ("evil.bin", [], 1),
        ("b-Q8_0.gguf", ["--quant", "Q4_K_M"], 1),
        ("a-Q8_0.gguf", ["--quant", "Q4_K_M"], 0),
    ],
)
def test_only_another_quantization_goes_unscanned_in_a_folder(
    loopscan, gguf, poisoned, tmp_path, other, flags, code
):
    (tmp_path / "f").mkdir()
    shutil.copy(gguf, tmp_path / "f" / "a-Q4_K_M.gguf")
    shutil.copy(poisoned, tmp_path / "f" / other)
    ended = loopscan("scan", "f", *flags, "--probe", "template-audit")
    assert ended.code == code
    assert not code or "narrowed to the chat template, with no model run" in ended.out
