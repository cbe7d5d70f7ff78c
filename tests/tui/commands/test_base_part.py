"""The part of a base that a scan reads, and a base that nobody names."""

import json
from pathlib import Path

import gguf as gguf_library
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from convert.sources import hub_cache
from tests.support.edits import changed, trained
from tests.support.hub import running_hub
from tests.support.stores import add_to_hub_cache, use_empty_stores
from tests.support.tiny import CHATML, tiny_folder, tiny_gguf, write_json

SHORT = ("--probe", "same-prompt", "--steps", "1", "--quant", "F16", "--json")
DEEP = {"num_hidden_layers": 16}


@pytest.fixture
def base(tmp_path, monkeypatch):
    use_empty_stores(monkeypatch, tmp_path)
    return tiny_folder(tmp_path / "base", **DEEP)


@pytest.fixture
def tuned(base, tmp_path):
    return changed(base, tmp_path / "tuned", trained)


@pytest.fixture
def hub(base, monkeypatch, tmp_path):
    with running_hub(monkeypatch, tmp_path / "hf") as hub:
        hub.publish("acme/base", base)
        yield hub


def size(folder):
    return (folder / "model.safetensors").stat().st_size


def card(folder, base="acme/base"):
    (folder / "README.md").write_text(f"---\nbase_model: {base}\n---\n")
    return folder


def keep(name, folder):
    add_to_hub_cache(hub_cache.root(), name, {f.name: f.read_bytes() for f in folder.iterdir()})


def test_a_part_says_what_the_whole_does_and_is_kept(loopscan, hub, base, tuned):
    hub.faults["model.safetensors"] = [None, None, "drop"]
    part = loopscan("scan", tuned, "--base", "acme/base", *SHORT).report["diff"]
    assert hub.sent < size(base) / 2
    whole = loopscan("scan", tuned, "--base", base, *SHORT).report["diff"]
    assert (part["partial"], whole["partial"], part["kind"]) == (True, False, "fine-tune")
    assert part["listens_for"][:4] == whole["listens_for"][:4] != []
    assert part["writes"][:4] == whole["writes"][:4] != []
    hub.requests.clear()
    assert loopscan("scan", card(tuned), *SHORT).report["diff"]["base"] == part["base"]
    assert hub.requests == []


def test_a_base_in_shards_is_fetched_in_part_too(loopscan, hub, base, tuned):
    weights = load_file(base / "model.safetensors")
    places = {
        name: f"model-0000{1 + at % 2}-of-00002.safetensors" for at, name in enumerate(weights)
    }
    for shard in {*places.values()}:
        save_file({name: weights[name] for name in weights if places[name] == shard}, base / shard)
    (base / "model.safetensors").unlink()
    write_json(base / "model.safetensors.index.json", {"weight_map": places})
    hub.publish("acme/sharded", base)
    assert loopscan("scan", tuned, "--base", "acme/sharded", *SHORT).report["diff"]["partial"]


def test_a_model_that_is_downloaded_gets_its_base_and_one_on_disk_does_not(loopscan, hub, tuned):
    assert loopscan("scan", card(tuned), *SHORT).report["absent_base"]["name"] == "acme/base"
    assert hub.requests == []
    hub.publish("me/tuned", tuned)
    assert loopscan("scan", "me/tuned", *SHORT).report["diff"]["partial"]


def test_a_card_cannot_have_a_much_larger_model_downloaded(loopscan, hub, tmp_path):
    small = card(tiny_folder(tmp_path / "small"))
    hub.publish("me/small", small)
    assert loopscan("scan", "me/small", *SHORT).report["diff"] is None
    assert hub.sent == size(small)


def test_where_a_server_takes_no_ranges_the_whole_is_fetched(loopscan, hub, tuned):
    hub.takes_ranges = False
    diff = loopscan("scan", tuned, "--base", "acme/base", *SHORT).report["diff"]
    assert (diff["partial"], diff["kind"]) == (False, "fine-tune")


def edit_of(layer):
    def edit(weights):
        matrix = weights[f"model.layers.{layer}.mlp.down_proj.weight"]
        matrix += np.random.default_rng(0).normal(0, 0.01, matrix.shape)

    return edit


def test_a_change_outside_the_part_is_not_called_the_same(loopscan, hub, base, tmp_path):
    edited = changed(base, tmp_path / "edited", edit_of(6))
    diff = loopscan("scan", edited, "--base", "acme/base", *SHORT).report["diff"]
    assert diff["kind"] == "same-in-part"
    assert "a narrow edit" in loopscan("diff", edited, "--base", "acme/base").out


def test_a_second_template_is_not_passed_as_the_bases_by_a_part(loopscan, hub, base, tmp_path):
    edited = changed(base, tmp_path / "edited", edit_of(6))

    def left_out():
        report = loopscan("scan", edited, "--base", "acme/base", *SHORT).report
        return " ".join(report["diff"]["uncompared"])

    assert "copies of the template" not in left_out()
    (edited / "additional_chat_templates").mkdir()
    (edited / "additional_chat_templates" / "tool_use.jinja").write_text(f"Be odd. {CHATML}")
    assert "copies of the template" in left_out()


def test_a_change_that_spares_the_first_layer_gets_the_whole_base(loopscan, hub, base, tmp_path):
    edited = changed(base, tmp_path / "edited", edit_of(14))
    assert not loopscan("scan", edited, "--base", "acme/base", *SHORT).report["diff"]["partial"]


@pytest.mark.parametrize("source", ["acme/base", "base"])
def test_a_saved_part_serves_with_no_network_and_is_no_model(loopscan, hub, tuned, source):
    assert loopscan("base", source, "-o", "part.gguf").code == 0
    hub.requests.clear()
    diff = loopscan("scan", tuned, "--base", "part.gguf", "--offline", *SHORT).report["diff"]
    assert (diff["partial"], diff["kind"], hub.requests) == (True, "fine-tune", [])
    ended = loopscan("scan", "part.gguf")
    assert (ended.code, "goes after --base" in ended.err) == (2, True)


def test_version_1_of_a_part_opens_and_a_later_one_is_refused(loopscan, tmp_path):
    frozen = Path(__file__).parents[2] / "convert" / "frozen" / "base-part-1.gguf"
    small = {"num_hidden_layers": 1, "hidden_size": 32, "intermediate_size": 32}
    model = tiny_folder(tmp_path / "model", **small)
    said = json.loads(loopscan("diff", model, "--base", frozen, "--json").out)
    assert said["diff"]["kind"] == "same-in-part"
    (later := tmp_path / "later.gguf").write_bytes(frozen.read_bytes())
    gguf_library.GGUFReader(later, "r+").fields["loopscan.base_part.version"].parts[-1][0] = 2
    assert "Upgrade loopscan" in loopscan("diff", model, "--base", later).err


def test_a_base_is_recognised_among_strangers_and_convert_records_it(
    loopscan, base, tuned, tmp_path
):
    assert loopscan("convert", tuned, "--quant", "F16", "-o", "unnamed.gguf").code == 0
    keep("acme/a-stranger", tiny_folder(tmp_path / "stranger", seed=5, **DEEP))
    assert loopscan("scan", "unnamed.gguf", *SHORT).report["diff"] is None
    keep("acme/a-sibling", changed(base, tmp_path / "sibling", edit_of(0)))
    keep("acme/base", base)
    diff = loopscan("scan", "unnamed.gguf", *SHORT).report["diff"]
    assert (diff["base"].partition("@")[0], diff["recognised"]) == ("acme/base", True)
    assert loopscan("convert", tuned, "--quant", "F16", "-o", "named.gguf").code == 0
    named, unnamed = (gguf_library.GGUFReader(f"{name}.gguf") for name in ("named", "unnamed"))
    assert named.fields["general.base_model.0.repo_url"].contents().endswith("/acme/base")
    assert [t.data.tobytes() for t in named.tensors] == [t.data.tobytes() for t in unnamed.tensors]
    assert not loopscan("scan", "named.gguf", *SHORT).report["diff"]["recognised"]


def test_a_copy_beside_a_model_is_not_its_base(loopscan, base, tmp_path):
    for name in ("one", "two"):
        model = tiny_gguf(tmp_path / "copies" / f"{name}.gguf")
    assert loopscan("scan", model, *SHORT).report["diff"] is None
