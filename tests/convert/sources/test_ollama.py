import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from convert.errors import UserError
from convert.model import Message
from tests.support.ggufs import lora_gguf
from tests.support.obtaining import find, get, sha256
from tests.support.stores import add_to_ollama


def test_every_layer_is_passed_on_or_named(ollama_store, gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf")
    manifest = add_to_ollama(
        ollama_store,
        "tiny:1b",
        gguf,
        adapter=lora,
        system="Be brief.",
        template="{{ .Prompt }}",
        messages=[{"role": "user", "content": "Hi", "images": None}],
        params={"stop": ["x"]},
        license="MIT",
        novelty="?",
    )
    prepared = get("ollama:tiny:1b")
    assert [sha256(path) for path in (prepared.gguf, *prepared.loras)] == [
        *map(sha256, (gguf, lora))
    ]
    assert (prepared.system, prepared.go_template) == ("Be brief.", "{{ .Prompt }}")
    assert prepared.messages == (Message("user", "Hi"),)
    info = prepared.info
    assert [line.partition(":")[0] for line in info.skipped] == ["layer params", "layer novelty"]
    assert (info.source_sha256, info.adapter_sha256) == (sha256(manifest), sha256(lora))
    assert info.gguf_sha256 == sha256(gguf)


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("tiny:latest", "ollama:tiny"),
        ("tiny:Q8_0", "Ollama:TINY:q8_0"),
        ("tiny:1b", "ollama:library/tiny:1b"),
        ("tiny:1b", "ollama://registry.ollama.ai/library/tiny:1b"),
        ("ann/tiny:latest", "ollama:ann/tiny"),
        ("hf.co/org/Tiny-GGUF:Q4_K_M", "ollama:hf.co/org/Tiny-GGUF:Q4_K_M"),
    ],
)
def test_names_as_ollama_takes_them(ollama_store, gguf, stored, typed):
    add_to_ollama(ollama_store, stored, gguf)
    assert find(typed).source == f"ollama:{stored}"


def test_an_unknown_name(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny:1b", gguf)
    with pytest.raises(UserError, match="Name one that it has: ollama:tiny:1b"):
        find("ollama:tiny")
    with pytest.raises(UserError, match="OLLAMA_MODELS"):
        find("ollama:../library/tiny:1b")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("sha256:", "sha256:../../", "not the JSON expected"),
        ("image.model", "image.tensor", "--endpoint"),
    ],
)
def test_a_manifest_that_cannot_be_followed(ollama_store, gguf, old, new, told):
    manifest = add_to_ollama(ollama_store, "tiny", gguf)
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(UserError, match=told):
        find("ollama:tiny")


@pytest.mark.parametrize(
    ("layers", "told"),
    [
        ({"system": "x" * (2**20 + 1)}, "past the limit"),
        ({"messages": "[" * 100_000}, "past the limit"),
        ({"adapter": b"ggla, a format before GGUF"}, "--endpoint"),
    ],
    ids=["size", "depth", "format"],
)
def test_a_layer_that_cannot_be_applied_is_never_dropped(ollama_store, gguf, layers, told):
    add_to_ollama(ollama_store, "tiny", gguf, **layers)
    with pytest.raises(UserError, match=told):
        get("ollama:tiny")


def test_a_changed_or_lost_layer(ollama_store, gguf):
    add_to_ollama(ollama_store, "tiny", gguf, system="Be brief.")
    system = Path(list(find("ollama:tiny").files)[-1])
    system.write_text("Be long.")
    with pytest.raises(UserError, match="checksum"):
        get("ollama:tiny")
    system.unlink()
    with pytest.raises(UserError, match="lost its layer"):
        get("ollama:tiny")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 330), st.integers(0, 9), st.binary(max_size=6))
def test_a_mangled_manifest_is_refused_or_stays_in_the_store(ollama_store, gguf, at, cut, junk):
    manifest = add_to_ollama(ollama_store, "tiny", gguf, system="Be brief.")
    data = manifest.read_bytes()
    manifest.write_bytes(data[:at] + junk + data[at + cut :])
    with contextlib.suppress(UserError):
        assert {path.parent for path in find("ollama:tiny").files} == {ollama_store / "blobs"}
