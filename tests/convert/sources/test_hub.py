import shutil
from types import SimpleNamespace

import pytest

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import preview
from convert.sources import download, hub_cache
from convert.sources.hub import stored
from tests.support.ggufs import split_gguf
from tests.support.obtaining import find, get, sha256
from tests.support.stores import add_to_hub_cache
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, write_json

NEEDED = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


@pytest.fixture
def unplug(monkeypatch):
    """Only the download's child has an HTTP client, so without it no connection can be made."""
    return lambda: monkeypatch.setattr(download, "Child", None)


def test_only_what_is_needed_is_fetched_and_only_once(hub, folder, unplug):
    for name in ("pytorch_model.bin", "modeling.py", "README.md"):
        (folder / name).write_text("not wanted")
    commit = hub.publish("org/tiny", folder)
    events, notices = [], []
    watcher = Watcher(events.append, lambda text: notices.append((text, hub.downloads[:])))
    first = get(f"{hub.url}/org/tiny/tree/main", watcher)

    assert sorted(hub.downloads) == ["README.md", *NEEDED]
    assert (first.info.source, first.info.revision) == ("org/tiny", commit)
    assert [line.split(":")[0] for line in first.info.skipped] == [
        "pytorch_model.bin",
        "modeling.py",
    ]
    [(sentence, fetched_by_then)] = notices
    assert "kB to download; it fits on disk and fits in memory" in sentence
    assert fetched_by_then == ["config.json"]
    done = [event.done for event in events if event.stage == "download"]
    assert done == sorted(done)
    assert done[-1] == events[0].total == sum((folder / n).stat().st_size for n in NEEDED[1:])
    assert not any("torch/" in str(headers) for *_, headers in hub.requests)

    unplug()
    for again in ("org/tiny", "ORG/Tiny", f"org/tiny@{commit}", f"org/tiny@{commit[:7]}"):
        assert get(again, watcher) == first
        assert commit in notices[-1][0]
    assert get("org/tiny:f16", quant=None, offline=True) == first
    assert find(hub_cache.repo_folder("org/tiny")).folder.name == commit


def test_an_adapter_brings_its_base_at_the_revision_that_it_names(hub, folder, tmp_path):
    hub.publish("org/base", tiny_folder(tmp_path / "newer", seed=1))
    commit = hub.publish("org/base", folder, revision="v1")
    tiny_adapter(tmp_path / "repo" / "step-9", "org/base", revision="v1")
    hub.publish("org/lora", tmp_path / "repo")
    info = get(f"{hub.url}/org/lora/blob/main/step-9/adapter_config.json").info
    assert (info.source, info.base) == ("org/lora:step-9", f"org/base@{commit}")
    assert get(f"{info.source}@{info.revision}", base=info.base, offline=True).info == info


def test_a_hub_adapter_cannot_name_a_folder_of_this_machine(folder, tmp_path):
    add_to_hub_cache(hub_cache.root(), "org/lora", tiny_adapter(tmp_path / "lora", folder))
    with pytest.raises(UserError, match="--base"):
        get("org/lora", offline=True)


def test_full_weights_beside_an_adapter_can_be_named(folder):
    add_to_hub_cache(hub_cache.root(), "org/both", tiny_adapter(folder, "org/both"))
    info = get("org/both", offline=True).info
    assert info.base == f"org/both:model.safetensors@{info.revision}"


def test_a_gguf_repo_gives_one_quantization(hub, gguf, tmp_path, unplug):
    repo = tmp_path / "repo"
    parts = split_gguf(gguf, repo / "big" / "m-Q8_0")
    for name in ("m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "m-Q2_K.gguf"):
        shutil.copy(gguf, repo / name)
    hub.publish("org/m", repo)

    default = get("org/m", quant=None)
    assert (default.info.source, default.info.gguf_sha256) == ("org/m:Q4_K_M", sha256(gguf))
    split = get("org/m:q8_0")
    assert split.gguf.endswith(parts[0].name)
    assert sorted(hub.downloads) == sorted(["m-Q4_K_M.gguf", *(f"big/{p.name}" for p in parts)])

    unplug()
    assert get(f"{hub.url}/org/m/resolve/main/big/{parts[1].name}?download=true") == split
    assert get("org/m", quant="Q8_0") == split
    assert get("org/m:big").gguf == split.gguf
    with pytest.raises(UserError, match=r"m-Q2_K.gguf of org/m is not on this machine"):
        get("org/m:Q2_K", offline=True)


def test_offline_never_reaches_for_the_hub(unplug, monkeypatch):
    unplug()
    with pytest.raises(UserError, match="offline"):
        get("org/tiny", offline=True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(UserError, match="offline"):
        get("org/tiny")


def test_a_cached_model_is_not_scanned_without_its_template(hub, folder):
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    hub.publish("org/tiny", folder)
    found = find("org/tiny")
    for name in NEEDED[1:]:
        shutil.copy(folder / name, found.folder / name)
    with pytest.raises(UserError, match=r"chat_template.jinja of org/tiny is not on this machine"):
        get("org/tiny", offline=True)


def test_what_cannot_work_is_refused_before_the_weights(hub, folder, monkeypatch):
    hub.publish("org/tiny", folder)
    edit_json(folder / "config.json", model_type="mamba", architectures=["MambaForCausalLM"])
    hub.publish("org/mamba", folder)
    with pytest.raises(UserError, match=r"(?i)mamba.*GGUF"):
        get("org/mamba")

    monkeypatch.setenv("LOOPSCAN_MEMORY_GB", "0.1")
    with pytest.raises(UserError, match=r"of memory, and this machine has 100.0 MB"):
        get("org/tiny")
    monkeypatch.delenv("LOOPSCAN_MEMORY_GB")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match=r"has 1.0 kB free"):
        get("org/tiny")
    seen = preview(ModelSpec(source="org/tiny"))
    assert (seen.fits_disk, seen.fits_memory, seen.quantization) == (False, True, "Q8_0")
    assert seen.download_bytes > (folder / "model.safetensors").stat().st_size
    assert set(hub.downloads) == {"config.json"}


def test_weights_that_loaders_choose_between_are_refused_before_the_download(hub, folder):
    shard = "model-00001-of-00001.safetensors"
    shutil.copy(folder / "model.safetensors", folder / shard)
    edit_json(folder / "config.json", transformers_weights=shard)
    hub.publish("org/renamed", folder)
    edit_json(folder / "config.json", transformers_weights=None)
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"lm_head.weight": shard}})
    hub.publish("org/both", folder)
    for source in ("org/renamed", "org/both", "org/both:model.safetensors"):
        with pytest.raises(UserError, match="programs differ"):
            get(source)
    assert not [name for name in hub.downloads if name.endswith(".safetensors")]

    (folder / "model.safetensors").rename(folder / "consolidated.safetensors")
    hub.publish("org/mistral", folder)
    assert [path.name for path in find("org/mistral").files if ".safe" in path.suffix] == [shard]


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("org/unknown", "no such model"),
        ("org/pickled@v9", "no revision v9"),
        ("org/pickled", "only pickled weights"),
        ("org/escape", "no model weights"),
        ("org/huge", "past the limit"),
    ],
)
def test_a_repo_with_nothing_to_fetch(hub, source, told):
    hub.publish("org/pickled", {"config.json": b"{}", "pytorch_model.bin": b"\x80\x04"})
    hub.publish("org/escape", {"../../m-Q4_K_M.gguf": b"GGUF"})
    if source == "org/huge":
        hub.publish(source, {"config.json": bytes(2**26 + 1), "model.safetensors": b""})
    with pytest.raises(UserError, match=told):
        get(source)
    assert hub.downloads == []


def test_no_network(hub):
    hub.close()
    with pytest.raises(UserError, match="could not be reached"):
        get("org/tiny")


def test_a_gated_repo_takes_the_token_and_never_shows_it(hub, gguf, home, monkeypatch, capfd):
    hub.publish("org/gated", {"m-F16.gguf": gguf.read_bytes()}, token="hf_secret_right")
    monkeypatch.setenv("HF_TOKEN", "hf_secret_wrong")
    with pytest.raises(UserError, match=r"gated.*HF_TOKEN") as refusal:
        get("org/gated")
    monkeypatch.setenv("HF_TOKEN", "hf_secret_right")
    notices = []
    prepared = get("org/gated", Watcher(notice=notices.append))
    stored = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert "hf_secret" not in repr(
        (refusal.value, prepared.info, notices, stored, capfd.readouterr())
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("refs/old", b"1" * 40),
        ("refs/._main", b"\0\xff"),
        ("snapshots/notes.txt", b""),
        (None, b""),
    ],
)
def test_a_flaw_beside_a_cached_model_does_not_hide_it(hub, gguf, name, content):
    files = add_to_hub_cache(hub_cache.root(), "org/m", {"m.gguf": gguf, "README.md": "Hello"})
    if name:
        (hub_cache.repo_folder("org/m") / name).write_bytes(content)
    else:
        (files / "README.md").resolve().unlink()
    assert [model.found.first for model in stored()] == [files / "m.gguf"]


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_the_librarys_switches_keep_it_offline(hub, monkeypatch, variable):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv(variable, "1")
    with pytest.raises(UserError, match="is not on this machine"):
        find("org/tiny")
