"""All that the stores hold. The list of models leaves out what cannot be scanned; this does not."""

import contextlib
import os
import re
from collections.abc import Collection, Hashable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert import sources
from convert.errors import UserError
from convert.families import FAMILIES
from convert.files import hashes
from convert.files.layout import ADAPTER_CONFIG, CONFIG, INDEX, WEIGHTS
from convert.files.limits import quoted, read_json
from convert.headers.header import BASE_PART, peek_header, read_header
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.plan import Plan, make_plan
from convert.obtaining.prepare import check_kind
from convert.obtaining.stores import list_models, named_places, store_paths
from convert.obtaining.writing import why_no_writer_config, why_no_writer_gguf
from convert.shell import quote
from convert.sources import file, gguf_names, hub_cache, ollama_store, paths, selection
from convert.sources.interface import Found, as_unicode
from convert.tokenizer.template import templates_in

_CONFIGS = {CONFIG, ADAPTER_CONFIG, "model_index.json"}  # the last is that of an image generator
# The hub's cache keeps its own records in these, and links to each blob from a snapshot.
_NO_MODELS = re.compile(r"\.(locks|no_exist|git)|blobs|(datasets|spaces)--.*")
_PARTS = {
    "mmproj": "it is the part of another model that reads images or sound",
    "imatrix": "it is an importance matrix, which only guides a quantizer",
    "draft": "it is a draft model, which only guesses ahead for another",
    BASE_PART: "it is part of a base, kept for comparing",
}
_WRITERS = ("ForCausalLM", "LMHeadModel")


class Held(Struct, frozen=True, kw_only=True):
    """It has a plan, or a refusal, or else the reason why it is no chat model on this disk."""

    name: str
    source: str
    store: str
    plan: Plan | None = None
    refusal: UserError | None = None
    other_kind: str | None = None


def everything(quant: Quant | None, watcher: Watcher) -> list[Held]:
    """Opens no connection, and reads no weights."""

    def planned(held: Held) -> Held:
        watcher.check()
        return _planned(held, ModelSpec(source=held.source, quant=quant, offline=True))

    found = [planned(Held(name=m.name, source=m.source, store=m.store)) for m in list_models()]
    listed = {held.source for held in found}
    used = {_place(path) for held in found for path in _files(held)}
    for entry in ollama_store.entries().values():
        if entry.source not in listed:
            held = Held(name=entry.name, source=entry.source, store="Ollama")
            cloud = replace(held, other_kind="it is a name for a model in Ollama's cloud")
            found.append(cloud if _is_elsewhere(entry) else planned(held))
    walked: set[Path] = set()
    for store, place in named_places():
        if not os.path.exists(place):  # noqa: PTH110
            found.append(_gone(store, str(place), place))
        elif place.is_file() and _place(place) not in used:
            found.append(planned(Held(name=str(place), source=str(place), store=store)))
    for store, root in store_paths():
        if link := next(filter(_is_a_dead_link, (root, *root.parents)), None):
            found += [_gone(store, str(link), link)] * all(h.source != str(link) for h in found)
        elif store == "Ollama":
            found += _locked(store, root)
        else:
            unlisted = _unlisted(store, root, used, walked)
            found += (h if h.refusal else planned(h) for h in unlisted if h.source not in listed)
    return found


def content(plan: Plan, watcher: Watcher) -> Hashable:
    """Equal for two models that a scan could not tell apart, whatever their names and stores."""

    def of(found: Found) -> Hashable:
        weights = [*found.parts, *found.loras] if found.kind == "gguf" else [*found.files]
        extras = [path for path in found.extras if path.exists()]
        digests = hashes.of_files([*weights, *extras], watcher)
        beside = frozenset((path.name, digests[path]) for path in extras)
        around = (found.system, found.messages, found.go_template, bool(found.doubt))
        return tuple(digests[path] for path in weights), beside, around

    return tuple(map(of, plan.parts))


def source_hash(found: Found, watcher: Watcher) -> str | None:
    """As a report gives it. None if a file is not what its store says."""
    digests = hashes.of_files(found.files, watcher)
    if any(digests[path] != promised for path, promised in found.digests.items()):
        return None
    return hashes.combined(
        hashes.of_files([found.manifest], watcher) if found.manifest else digests
    )


def _files(held: Held) -> Collection[Path]:
    """A listed model may have no plan, as an adapter whose base is missing has none."""
    if held.plan:
        return held.plan.model.files
    with contextlib.suppress(OSError, UserError):
        return sources.find(ModelSpec(source=held.source, offline=True), Watcher()).files
    return ()


def _planned(held: Held, spec: ModelSpec) -> Held:
    try:
        path = paths.existing(held.source)
        if path and (why := _other_folder(path) if path.is_dir() else _other_file(path)):
            return replace(held, other_kind=why)
        plan = make_plan(spec, Watcher())
        if plan.model.kind == "gguf":
            if why := _other_file(plan.model.first):
                return replace(held, other_kind=why)
            check_kind(plan.model, peek_header(plan.model.first))
        return replace(held, plan=plan)
    except UserError as error:
        alone = f"To download what it lacks, scan it alone: `loopscan scan {quote(held.source)}`."
        next_step = alone if "--offline" in error.next_step else error.next_step
        return replace(held, refusal=UserError(error.problem, next_step))
    except OSError as error:
        return replace(held, refusal=unreadable(error))


def unreadable(error: OSError) -> UserError:
    problem = f"{as_unicode(str(error.filename or 'A file'))} cannot be read: {error.strerror}."
    return UserError(problem, "Check its permissions.")


def _other_file(gguf: Path) -> str | None:
    """Raises if it is damaged."""
    header = peek_header(gguf)
    if header.guesses_ahead:  # only its tensors tell whether that is all it does
        header = read_header(gguf)
    return _PARTS.get(header.kind) or why_no_writer_gguf(header)


def _other_folder(folder: Path) -> str | None:
    """Such as an embedding, speech or image model. One that is merely damaged is not."""
    names = paths.sizes(folder)
    if CONFIG not in names:
        shards = (name for name in names if name.startswith("model-0"))
        damaged = {ADAPTER_CONFIG, WEIGHTS, INDEX} & names.keys() or any(shards)
        return None if damaged else "its weights come with no config of a language model"
    config = read_json(folder / CONFIG, "the model's config")
    writes = (
        str(config.get("model_type")) in FAMILIES
        or any(writer in str(config.get("architectures")) for writer in _WRITERS)
        or any(templates for _, templates in templates_in(folder))
        or not config
    )
    unknown = f"its config names {quoted(str(config.get('model_type')))}, and no chat template"
    return why_no_writer_config(config) or (None if writes else unknown)


def _is_a_dead_link(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114


def _gone(store: str, name: str, place: Path) -> Held:
    name, target = as_unicode(name), as_unicode(os.path.realpath(place))
    refusal = UserError(
        f"{store} looks for models in {target}, which is not there.",
        "Plug in its drive, or take away the link or the setting that points to it.",
    )
    return Held(name=name, source=as_unicode(str(place)), store=store, refusal=refusal)


def _is_elsewhere(entry: ollama_store.Entry) -> bool:
    """A name for a model in Ollama's cloud has no layers."""
    with contextlib.suppress(OSError, UserError):
        builds = entry.builds()
        return bool(builds) and all(b.manifest.config and not b.manifest.layers for b in builds)
    return False


def _locked(store: str, root: Path) -> Iterator[Held]:
    try:
        os.scandir(root).close()
    except PermissionError as error:
        yield Held(name=str(root), source=str(root), store=store, refusal=unreadable(error))
    except OSError:
        return


def _unlisted(store: str, root: Path, used: Collection[Path], walked: set[Path]) -> Iterator[Held]:
    """Weights in a store's folders that belong to no listed model."""
    pending = [(root, False)]
    while pending:
        folder, in_a_model = pending.pop()
        if (real := Path(os.path.realpath(folder))) in walked:
            continue
        walked.add(real)
        try:
            inside = sorted(p for p in folder.iterdir() if not _NO_MODELS.fullmatch(p.name))
            below = [path for path in inside if path.is_dir()]
            names = [path.name for path in inside if path not in below]
            hidden = [n for n in names if n.startswith(".") or not gguf_names.is_gguf(n)]
            unnamed = [name for name in hidden if file.begins_as_gguf(folder / name)]
            names = [name for name in names if not (name.startswith(".") or name in unnamed)]
            weights = [] if in_a_model else _other_weights(folder, names)
        except (OSError, UserError):
            yield from _locked(store, folder)
            continue
        for name in (*gguf_names.firsts(names), *unnamed):
            if _place(folder / name) not in used:
                present = next((n for n in gguf_names.parts(name) if n in names), name)
                yield _held(store, root, folder / present)
        for link in filter(_is_a_dead_link, inside):
            if not (gguf_names.is_gguf(link.name) or "blobs" in link.readlink().parts):
                yield _gone(store, link.relative_to(root).as_posix(), link)
        if weights and not any(_place(folder / name) in used for name in weights):
            yield _held(store, root, folder)
        pending += [(path, in_a_model or bool(weights)) for path in reversed(below)]


def _other_weights(folder: Path, names: Collection[str]) -> list[str]:
    """Those that are no GGUF. Below a config they may lie in a folder of their own."""
    if not _CONFIGS & {*names}:
        return [n for n in names if selection.names_weights(n) and not gguf_names.is_gguf(n)]
    weights = filter(selection.names_weights, {*names, *paths.sizes(folder, 1)})
    return [name for name in weights if not gguf_names.is_gguf(name)]


def _held(store: str, root: Path, path: Path) -> Held:
    name = path.relative_to(root).as_posix()
    for repo, folder in hub_cache.repos(root).items():
        if path.is_relative_to(folder / "snapshots"):
            name = ":".join((repo, *path.relative_to(folder).parts[2:][-1:]))
    held = Held(name=as_unicode(name), source=as_unicode(str(path)), store=store)
    if held.source != str(path):
        problem = f"The path {held.source} is not valid Unicode, so a report could not name it."
        return replace(held, refusal=UserError(problem, "Rename the file or folder."))
    return held


def _place(path: Path) -> Path:
    """A link keeps its own name: in the hub's cache, two repos may link to one blob."""
    return Path(os.path.realpath(path.parent)) / path.name
