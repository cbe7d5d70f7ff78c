"""The layout of Ollama's store: names, the manifests that they lead to, and blobs."""

import contextlib
import json
import os
import platform
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from convert.errors import UserError
from convert.files.limits import read_struct, subject_of
from convert.sources import paths
from convert.sources.ollama_server import PREFIX, setting

_SYSTEM_STORES = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models")
# In the order in which Ollama looks. It reads the first from 0.40 on.
_TREES = ("manifests-v2", "manifests")
_DEFAULTS = (("registry.ollama.ai", "ollama.com"), ("library",))  # hosts and namespace
_LAYER = "application/vnd.ollama.image."
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
_LIST = "application/vnd.ollama.manifest.list.v2+json"
_GGUF_RUNNERS, MLX = ("llamacpp", "ggml"), "mlx"
_BLOB = re.compile(r"sha256-[0-9a-f]{64}")

_Digest = Annotated[str, Meta(pattern=r"\A(sha256[:-][0-9a-fA-F]{64})?\Z")]
_T = TypeVar("_T")


class Layer(Struct):
    mediatype: str = ""
    digest: _Digest = ""

    @property
    def kind(self) -> str:
        """Ollama ignores a layer whose type is not exactly one of its own."""
        if not self.mediatype.startswith(_LAYER):
            return repr(self.mediatype)
        kind = self.mediatype.removeprefix(_LAYER)
        return "template" if kind == "prompt" else kind  # its name in early manifests


class Manifest(Layer):
    """A model, a list of its builds for several runners, or in a list the `digest` of a build."""

    config: Layer | None = None
    layers: Annotated[tuple[Layer, ...], Meta(max_length=paths.MAX_FILES)] = ()
    runner: str = ""
    manifests: tuple["Manifest", ...] = ()


class Build(Struct, frozen=True):
    manifest: Manifest
    path: Path  # of the file that holds it
    runner: str = ""


class Entry(Struct, frozen=True):
    """A name in a store."""

    name: str  # as `ollama list` shows it
    root: Path
    path: Path
    older: Path | None = None  # the same name in the older layout

    @property
    def source(self) -> str:
        return PREFIX + self.name

    def blob(self, layer: Layer) -> Path:
        return self.root / "blobs" / f"sha256-{layer.digest[-64:].lower()}"

    def builds(self) -> list[Build]:
        """Those on this machine, the one that Ollama runs first."""
        manifest = self._manifest(self.path)
        if manifest.mediatype != _LIST:
            return [Build(manifest, self.path)]
        on_apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
        runners = (MLX, *_GGUF_RUNNERS) if on_apple else (*_GGUF_RUNNERS, MLX)
        return [build for runner in runners for build in self._build_for(runner, manifest)]

    def older_layers(self) -> tuple[Layer, ...]:
        with contextlib.suppress(UserError):
            return self._manifest(self.older).layers if self.older else ()
        return ()

    def _build_for(self, runner: str, builds: Manifest) -> Iterator[Build]:
        for child in builds.manifests:
            if child.runner.strip().lower() == runner and child.mediatype in ("", _MANIFEST):
                if child.layers or (child.config and child.config.digest):
                    yield Build(child, self.path, runner)
                elif (path := self.blob(child)).is_file():
                    yield Build(self._manifest(path), path, runner)
                return

    def _manifest(self, path: Path) -> Manifest:
        if not path.exists():
            raise lost(self.source, "its manifest")
        return read_as_go(path, f"the manifest of {self.source}", Manifest)


def roots() -> list[Path]:
    if chosen := setting("OLLAMA_MODELS"):
        return [paths.expanded(os.path.expandvars(chosen))]
    return [paths.expanded("~/.ollama/models"), *map(Path, _SYSTEM_STORES)]


def entries() -> dict[str, Entry]:
    """By their names in lower case. A name is looked up here, and never made a path."""
    found: dict[str, Entry] = {}
    for root in roots():
        for path in _named(root):
            host, *rest = path.parts[-4:-1]
            name = f"{_short([re.sub('(?i)%3A', ':', host), *rest])}:{path.name}"
            first = found.setdefault(name.lower(), Entry(name, root, path))
            if first.root == root and first.path.parts[-5] != path.parts[-5]:
                found[name.lower()] = Entry(first.name, root, first.path, path)
    return found


def full_name(typed: str) -> str:
    """A name as `ollama list` shows it: with a tag, and without the default host and namespace."""
    typed = re.sub(r"(?i)^(https?:)?//", "", typed.strip())
    return _short((typed if re.search(r":[^/]*$", typed) else f"{typed}:latest").split("/"))


def promised_digest(path: Path) -> str | None:
    """Of a blob, or of a manifest that is a link to one."""
    name = path.name if _BLOB.fullmatch(path.name) else path.resolve().name
    return name[-64:] if _BLOB.fullmatch(name) else None


def read_as_go(path: Path, what: str, kind: type[_T]) -> _T:
    """JSON as Ollama reads it: a key in any letter case, and null as nothing.

    Otherwise a file could say one thing to us and another to Ollama."""

    def folded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len({key.casefold() for key, _ in pairs}) < len(pairs):
            raise UserError(
                f"{subject_of(path, what)} gives one key twice.",
                "Ollama writes no such file, so treat this model as damaged or hostile.",
            )
        return {key.casefold(): value for key, value in pairs if value is not None}

    return read_struct(path, what, kind, parse=partial(json.loads, object_pairs_hook=folded))


def lost(source: str, what: str) -> UserError:
    return UserError(f"{source} has lost {what}.", "Pull or create it again with Ollama.")


def _named(root: Path) -> Iterator[Path]:
    """Ollama writes a manifest under a hidden name first."""
    for tree in _TREES:
        with contextlib.suppress(OSError):
            yield from sorted(root.glob(f"{tree}/*/*/*/[!.]*"))


def _short(parts: list[str]) -> str:
    for length, defaults in zip((3, 2), _DEFAULTS, strict=True):
        if len(parts) == length and parts[0].lower() in defaults:
            parts = parts[1:]
    return "/".join(parts)
