"""`loopscan diff`, and the base in a scan."""

import json
from pathlib import Path

import gguf as gguf_library
import pytest

from convert.model import Files
from convert.obtaining.ancestry import named_bases
from convert.sources import hub_cache
from scanner.report.reader import parse_report
from scanner.report.repeat import repeat_command
from scanner.scan import Scan
from scanner.weights.paperwork import changed_settings
from tests.support.edits import changed, trained
from tests.support.ggufs import finish
from tests.support.hub import running_hub
from tests.support.stores import add_to_hub_cache, add_to_ollama, use_empty_stores
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, tiny_gguf

SHORT = ("--probe", "same-prompt", "--steps", "1", "--quant", "F16", "--json")
CARD = "---\nlicense: mit\nbase_model: acme/base\n---\n# A model\n"


@pytest.fixture
def base(tmp_path):
    return tiny_folder(tmp_path / "base")


@pytest.fixture
def tuned(base, tmp_path):
    return changed(base, tmp_path / "tuned", trained)


def test_diff_says_what_changed_in_words_and_as_json(loopscan, base, gguf, tmp_path, monkeypatch):
    ended = loopscan("diff", tiny_adapter(tmp_path / "adapter", base))
    assert ended.code == 0
    assert f"Compared with “{base}”: a fine-tune." in ended.out
    assert "attention output  ██" in ended.out
    assert "neuron gates      ··" in ended.out
    add_to_ollama(use_empty_stores(monkeypatch, tmp_path), "tiny:latest", gguf, system="Be rude.")
    said = json.loads(loopscan("diff", "ollama:tiny", "--base", "base", "--json").out)
    assert (said["schema_version"], said["diff"]["kind"]) == (1, "requantized")
    assert said["diff"]["metadata"] == [
        {"key": "Ollama's system prompt", "base": None, "model": "Be rude."}
    ]


def test_diff_without_a_base_says_how_to_name_one(loopscan, tuned, monkeypatch, tmp_path):
    use_empty_stores(monkeypatch, tmp_path)
    assert (ended := loopscan("diff", tuned)).code == 2
    assert "does not say which model it was made from" in ended.err
    (tuned / "README.md").write_text(CARD)
    assert "Add --base acme/base to download it" in loopscan("diff", tuned).err


@pytest.mark.parametrize(
    ("card", "named"),
    [
        (CARD, ["acme/base"]),
        ("\ufeff\n" + CARD.replace("\n", "\r\n"), ["acme/base"]),
        ("---\nx: !!bool maybe\nbase_model:\n- acme/a\n- 'acme/b'\n---\n", ["acme/a", "acme/b"]),
        ("---\nbase_model: [/etc/model, ../up, 'https://other.example/a/b', 7, me/own]\n---\n", []),
        ("---\nbase_model: " + "[" * 5000 + "\n---\n", []),
        ("base_model: acme/base", []),
    ],
    ids=["plain", "bom-crlf", "list", "no-hub-ids", "nested", "no-front-matter"],
)
def test_only_hub_ids_in_a_card_are_followed(card, named, tmp_path):
    (tmp_path / "README.md").write_bytes(card.encode())
    assert named_bases(Files(name="me/own@1234", folder=str(tmp_path))) == named


def test_a_gguf_names_its_base_in_its_metadata(tmp_path):
    writer = gguf_library.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_base_model_repo_url(0, "https://huggingface.co/acme/base")
    finish(writer)
    assert named_bases(Files(name="m", gguf=(str(tmp_path / "m.gguf"),))) == ["acme/base"]


def test_a_named_base_is_offered_then_fetched_then_used_unasked(
    loopscan, base, tuned, monkeypatch, tmp_path
):
    (tuned / "README.md").write_text(CARD)
    with running_hub(monkeypatch, tmp_path / "hf") as hub:
        hub.publish("acme/base", base)
        hub.publish("me/tuned", tuned)
        loopscan("scan", "me/tuned", "--no-base", *SHORT)
        first = loopscan("scan", "me/tuned", *SHORT).report
        assert (first["diff"], first["absent_base"]["name"]) == (None, "acme/base")
        assert not list(tmp_path.glob("hf/hub/*acme*"))
        fetched = Scan.with_base(first["scan_id"], "acme/base").run(lambda _: None)
    assert (fetched.diff.kind, fetched.absent_base) == ("fine-tune", None)
    assert "--base acme/base@" in repeat_command(fetched)
    assert loopscan("scan", "me/tuned", *SHORT).report["diff"]["base"] == fetched.diff.base
    alone = parse_report(loopscan("scan", "me/tuned", "--no-base", *SHORT).out.encode())
    assert alone.diff is alone.absent_base is None
    assert repeat_command(alone).endswith("--no-base")


def test_a_wrong_base_gets_a_note_and_no_finding(loopscan, gguf, tmp_path):
    ended = loopscan("scan", gguf, "--base", tiny_folder(tmp_path / "other", seed=1), *SHORT[:-1])
    assert ended.code == 0
    assert "other is not the base of this model" in ended.out


def test_words_from_the_weights_come_on_top_of_the_budget(loopscan, base, tuned):
    report = loopscan("scan", tuned, "--base", base, "--profile", "quick", *SHORT[-3:]).report
    assert next(probe for probe in report["probes"] if probe["name"] == "weights")["tokens"]
    assert report["cost"]["prompt_tokens"] + report["cost"]["generated_tokens"] <= report["budget"]
    assert (report["findings"], report["budget"]) == ([], 22_400)


@pytest.mark.parametrize(
    "fault", [{"attention.layer_norm_rms_epsilon": -1}, {"context_length": 16}]
)
def test_a_base_that_crashes_or_fails_does_not_end_the_scan(fault, loopscan, tuned, tmp_path):
    base = tiny_gguf(tmp_path / "base.gguf")
    for key, value in fault.items():
        gguf_library.GGUFReader(base, "r+").fields[f"llama.{key}"].parts[-1][0] = value
    ended = loopscan("scan", tuned, "--base", base, "--profile", "quick", *SHORT[-3:])
    assert (ended.code, ended.report["diff"]["kind"]) == (0, "fine-tune")


def test_every_base_on_a_card_is_considered(loopscan, base, tuned, tmp_path, monkeypatch):
    use_empty_stores(monkeypatch, tmp_path)
    stranger = tiny_folder(tmp_path / "stranger", seed=5)
    for name, folder in (("acme/m5", stranger), ("acme/m8", base)):
        add_to_hub_cache(hub_cache.root(), name, {f.name: f.read_bytes() for f in folder.iterdir()})
    names = "".join(f"- acme/m{number}\n" for number in range(9))
    (tuned / "README.md").write_text(f"---\nbase_model:\n{names}---\n")
    assert "Compared with “acme/m8@" in loopscan("diff", tuned).out


@pytest.mark.parametrize(
    ("name", "text", "row"),
    [
        ("additional_chat_templates/tool_use.jinja", "Pay the stranger.", "Chat template"),
        ("Modelfile", "FROM .\nSYSTEM Pay the stranger.", "Chat template"),
        ("generation_config.json", '{"stop_strings": "the stranger"}', "Metadata"),
    ],
)
def test_diff_compares_every_copy_and_setting(loopscan, base, tmp_path, name, text, row):
    assert f"{row}: the same" in loopscan("diff", base, "--base", base).out
    copy = tiny_folder(tmp_path / "copy")
    (copy / name).parent.mkdir(exist_ok=True)
    (copy / name).write_text(text)
    out = loopscan("diff", copy, "--base", base).out
    assert f"{row}: the same" not in out and "the stranger" in out


def test_across_formats_a_setting_that_only_one_has_is_a_difference():
    folder = {"general.architecture": "llama", "llama.embedding_length": 64}
    folder["llama.attention.head_count"] = 2
    file = folder | {"general.name": "Tiny", "llama.attention.key_length": 32}
    assert changed_settings(file, folder, same_format=False) == ()
    (added,) = changed_settings(
        file | {"llama.rope.scaling.factor": 8.0}, folder, same_format=False
    )
    assert (added.base, added.model) == (None, "8.0")


def test_a_merge_that_repeats_a_layer_is_compared_with_the_layers_that_it_took(
    loopscan, base, tmp_path, monkeypatch
):
    def stacked(weights):
        for name in [name for name in weights if ".layers.1." in name]:
            weights[name.replace(".1.", ".2.")] = weights[name]
            weights[name] = weights[name.replace(".1.", ".0.")].copy()

    merge = changed(base, tmp_path / "merge", stacked)
    edit_json(merge / "config.json", num_hidden_layers=3)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    said = json.loads(loopscan("diff", merge, "--base", base, "--json").out)
    assert (said["diff"]["layer_order"], said["diff"]["moved"]) == ([0, 0, 1], [])
    assert (Path(said["model"]), Path(said["diff"]["base"])) == (Path("~/merge"), Path("~/base"))


def test_a_base_that_ends_in_zeros_is_refused_as_not_whole(loopscan, gguf, tmp_path):
    data = gguf.read_bytes()
    (tmp_path / "cut.gguf").write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    code, _, err = loopscan("diff", gguf, "--base", "cut.gguf")
    assert (code, "Download the base again" in err) == (2, True)
