"""A model in Ollama's store: a manifest of layers, any of which could carry a backdoor."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from convert.errors import UserError
from convert.files.limits import MAX_TEMPLATE_BYTES, decode_json, read_struct, read_text
from convert.model import Message, ModelSpec, Watcher
from convert.sources import paths
from convert.sources.interface import Found, Stored

PREFIX = "ollama:"
ENDPOINT_ADVICE = (
    "Start Ollama and scan it as a served model, with --endpoint http://localhost:11434/v1 "
    "and --model."
)
_DEFAULTS = ("registry.ollama.ai", "library")  # host and namespace
_LAYER = "application/vnd.ollama.image."
_SYSTEM_STORES = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models")
_USED = ("model", "adapter", "system", "template", "messages")
_NOT_COVERED = {
    "params": "Ollama's sampling settings and stop strings, which were not applied",
    "projector": "the image encoder, which was not scanned",
}


class _Layer(Struct, rename="camel"):
    media_type: str
    digest: Annotated[str, Meta(pattern=r"\Asha256[:-][0-9a-f]{64}\Z")]

    @property
    def kind(self) -> str:
        kind = self.media_type.partition(";")[0].removeprefix(_LAYER)
        return "template" if kind == "prompt" else kind  # its name in early manifests

    @property
    def sha256(self) -> str:
        return self.digest[-64:]


class _Manifest(Struct):
    layers: Annotated[list[_Layer], Meta(max_length=paths.MAX_FILES)]


def roots() -> list[Path]:
    if chosen := paths.from_environment("OLLAMA_MODELS"):
        return [chosen]
    return [Path.home() / ".ollama" / "models", *map(Path, _SYSTEM_STORES)]


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    if not spec.source.lower().startswith(PREFIX):
        return None
    wanted = spec.source[len(PREFIX) :].strip().removeprefix("//")
    wanted = wanted if re.search(r":[^/]*$", wanted) else f"{wanted}:latest"
    wanted = _short(wanted.split("/"))
    manifests = _manifests()
    for name, (root, manifest) in manifests.items():
        if name.lower() == wanted.lower():
            return _read(name, root, manifest)
    stem = wanted.lower().rpartition(":")[0]
    tags = [PREFIX + name for name in manifests if name.lower().rpartition(":")[0] == stem]
    raise UserError(
        f"Ollama has no model {wanted[:200]} in {' or '.join(map(str, roots()))}.",
        f"Name one that it has: {', '.join(tags[:8])}."
        if tags
        else "Pull it with Ollama first, or set OLLAMA_MODELS to a store that you can read.",
    )


def stored() -> Iterator[Stored]:
    for name, (root, manifest) in _manifests().items():
        with contextlib.suppress(OSError, UserError):
            yield Stored(name, _read(name, root, manifest))


def _short(parts: list[str]) -> str:
    """A name as `ollama list` shows it, without the default host and namespace."""
    for length, default in zip((3, 2), _DEFAULTS, strict=True):
        if len(parts) == length and parts[0].lower() == default:
            parts = parts[1:]
    return "/".join(parts)


def _manifests() -> dict[str, tuple[Path, Path]]:
    """The store and the manifest of each model. A name is looked up here, never made a path."""
    manifests: dict[str, tuple[Path, Path]] = {}
    for root in roots():
        with contextlib.suppress(OSError):
            for path in sorted(root.glob("manifests/*/*/*/*")):
                name = f"{_short(list(path.parts[-4:-1]))}:{path.name}"
                manifests.setdefault(name, (root, path))
    return manifests


def _read(name: str, root: Path, manifest: Path) -> Found:
    layers = read_struct(manifest, f"the manifest of {PREFIX}{name}", _Manifest).layers
    blobs = {
        kind: [root / "blobs" / f"sha256-{layer.sha256}" for layer in layers if layer.kind == kind]
        for kind in _USED
    }
    if len(blobs["model"]) != 1:
        raise UserError(
            f"{PREFIX}{name} does not keep its weights on this machine as one GGUF file.",
            ENDPOINT_ADVICE,
        )
    used = [blob for kind in _USED for blob in blobs[kind]]
    if absent := [blob for blob in used if not blob.is_file()]:
        raise UserError(
            f"{PREFIX}{name} has lost its layer {absent[0].name}.",
            "Pull or create it again with Ollama.",
        )
    return Found(
        source=PREFIX + name,
        kind="gguf",
        files={blob: blob.stat().st_size for blob in used},
        digests={blob: blob.name.removeprefix("sha256-") for blob in used},
        skipped=tuple(dict.fromkeys(_skipped(layers))),
        manifest=manifest,
        loras=tuple(blobs["adapter"]),
        system=_text(name, blobs["system"]),
        go_template=_text(name, blobs["template"]),
        messages=_messages(name, blobs["messages"]),
    )


def _skipped(layers: list[_Layer]) -> Iterator[str]:
    for layer in layers:
        if layer.kind not in (*_USED, "license"):
            reason = _NOT_COVERED.get(layer.kind, "of an unknown kind, so it was not applied")
            yield f"layer {layer.kind[:80]}: {reason}"


def _text(name: str, blobs: list[Path]) -> str | None:
    """The text of the last layer of a kind, which is the one that Ollama uses."""
    if not blobs or not blobs[-1].stat().st_size:
        return None
    return read_text(blobs[-1], f"a layer of {PREFIX}{name}", MAX_TEMPLATE_BYTES)


def _messages(name: str, blobs: list[Path]) -> tuple[Message, ...]:
    text = _text(name, blobs) or "[]"
    return tuple(decode_json(text.encode(), f"The messages layer of {PREFIX}{name}", list[Message]))
