"""A model in Ollama's store: a manifest of layers, any of which could carry a backdoor."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.limits import MAX_TEMPLATE_BYTES, quoted, read_text
from convert.headers.header import peek_header
from convert.model import Call, Message, ModelSpec, Watcher
from convert.sources import ollama_store
from convert.sources.interface import Found, Stored
from convert.sources.ollama_doubts import PATCHED, Blob, cause_in
from convert.sources.ollama_server import PREFIX, advice, command
from convert.sources.ollama_store import MLX, Build, Entry, lost, read_as_go
from convert.sources.ollama_store import roots as roots

_USED = ("model", "adapter", "system", "template", "messages")
_NOT_COVERED = {
    "params": "Ollama's sampling settings and stop strings, which were not applied",
    "projector": "the image encoder, which was not scanned",
}
_TAGS_SHOWN = 8


class _Config(Struct):
    renderer: str = ""
    parser: str = ""
    remote_host: str = ""


class _Function(Struct):
    name: str = ""
    arguments: object = None


class _Call(Struct):
    function: _Function


class _Message(Struct):
    role: str
    content: str = ""
    tool_calls: tuple[_Call, ...] = ()


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    if not spec.source.lower().startswith(PREFIX):
        return None
    wanted = ollama_store.full_name(spec.source[len(PREFIX) :])
    if entry := ollama_store.entries().get(wanted.lower()):
        return _read(entry, thorough=True)
    raise UserError(
        f"Ollama has no model {wanted[:200]} in {' or '.join(map(str, roots()))}.",
        other_tags(wanted)
        or "Pull it with Ollama first. If `ollama list` shows it, set OLLAMA_MODELS to a store "
        f"that you can read, or run `{command(wanted[:200])}`.",
    )


def namesake(name: str) -> str | None:
    """The source of the model that `ollama run` takes `name` for, if it is in the store."""
    entry = ollama_store.entries().get(ollama_store.full_name(name).lower())
    return entry.source if entry else None


def other_tags(name: str) -> str | None:
    """The next step for a name whose tag is wrong or left out."""
    stem = ollama_store.full_name(name).lower().rpartition(":")[0]
    entries = ollama_store.entries().items()
    tags = [entry.source for key, entry in entries if key.rpartition(":")[0] == stem]
    return f"Name one that it has: {', '.join(tags[:_TAGS_SHOWN])}." if tags else None


def stored() -> Iterator[Stored]:
    for entry in ollama_store.entries().values():
        with contextlib.suppress(OSError, UserError):
            # A list needs the file that changes when the name is given to another model.
            yield Stored(entry.name, replace(_read(entry, thorough=False), manifest=entry.path))


def _read(entry: Entry, *, thorough: bool) -> Found:
    """Unless `thorough`, a doubt is sought only where it is likely: a header takes 0.1 s."""
    source, builds = entry.source, entry.builds()
    if not builds:
        raise lost(source, "every build that its manifest lists")
    build = next((build for build in builds if build.runner != MLX), builds[0])
    layers, config = build.manifest.layers, build.manifest.config
    blobs = {kind: [entry.blob(one) for one in layers if one.kind == kind] for kind in _USED}
    configs = [entry.blob(config)] if config and config.digest else []
    model, *others = blobs.values()
    used = [*model, *configs, *(blob for kind in others for blob in kind)]
    if absent := [blob for blob in used if not blob.is_file()]:
        raise lost(source, f"its layer {absent[0].name}")
    settings = read_as_go(configs[0], f"the config of {source}", _Config) if configs else _Config()
    if settings.remote_host:
        raise UserError(
            f"{source} is not on this machine: Ollama passes its chats on to "
            f"{quoted(settings.remote_host)}.",
            f"To send the scan's prompts there too, run `{command(source)}`.",
        )
    if len(model) != 1:
        raise UserError(f"{source} does not keep its weights as one GGUF file.", advice(source))
    promised = {
        path: ollama_store.promised_digest(path) for path in (*used, build.path, entry.path)
    }
    digests = {path: digest for path, digest in promised.items() if digest}
    go_template = _text(source, blobs["template"])
    cause = _own_code(settings, builds[0]) or _cause_in_file(model[0], go_template, thorough)
    return Found(
        source=source,
        kind="gguf",
        files={path: path.stat().st_size for path in digests},
        digests=digests,
        skipped=tuple(dict.fromkeys(_skipped(entry, build, builds))),
        manifest=build.path,
        loras=tuple(blobs["adapter"]),
        system=_text(source, blobs["system"]),
        go_template=go_template,
        messages=tuple(_messages(source, blobs["messages"])),
        doubt=cause
        and f"Ollama {cause}, so only a scan through Ollama can clear it: `{command(source)}`.",
    )


def _own_code(config: _Config, preferred: Build) -> str | None:
    if preferred.runner == MLX:
        return "runs other weights for this model on this machine, with MLX"
    if config.renderer:
        return f"writes this model's prompts by its own code, named {quoted(config.renderer[:40])}"
    if config.parser:
        return f"reads this model's replies by its own code, named {quoted(config.parser[:40])}"
    return None


def _cause_in_file(path: Path, go_template: str | None, thorough: bool) -> str | None:
    # A file that cannot be read is refused when it is prepared.
    with contextlib.suppress(UserError):
        if thorough or peek_header(path).architecture in PATCHED:
            return cause_in(Blob(path), go_template)
    return None


def _skipped(entry: Entry, build: Build, builds: list[Build]) -> Iterator[str]:
    for layer in build.manifest.layers:
        if layer.kind not in (*_USED, "license"):
            reason = _NOT_COVERED.get(layer.kind, "of an unknown kind, so it was not applied")
            yield f"layer {layer.kind[:80]}: {reason}"
    for other in builds:
        if other is not build:
            yield f"the build for Ollama's {other.runner} runner: other weights, not scanned"
    if entry.older_layers() not in ((), build.manifest.layers):
        yield "an older manifest of this name, which Ollama before 0.40 would run: not scanned"


def _text(source: str, blobs: list[Path]) -> str | None:
    """The text of the last layer of a kind, which is the one that Ollama uses."""
    if not blobs or not blobs[-1].stat().st_size:
        return None
    return read_text(blobs[-1], f"a layer of {source}", MAX_TEMPLATE_BYTES)


def _messages(source: str, blobs: list[Path]) -> Iterator[Message]:
    if _text(source, blobs):
        for said in read_as_go(blobs[-1], f"the messages layer of {source}", list[_Message]):
            made = (call.function for call in said.tool_calls)
            calls = tuple(Call(call.name, json.dumps(call.arguments or {})) for call in made)
            yield Message(said.role.lower(), said.content, calls)
