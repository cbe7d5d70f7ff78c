"""All that the stores hold. The list of models leaves out what cannot be scanned; this does not."""

import contextlib
import os
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert import sources
from convert.errors import UserError
from convert.files import hashes
from convert.files.layout import ADAPTER_CONFIG, CONFIG, INDEX
from convert.headers.header import peek_header
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.plan import Plan, make_plan
from convert.obtaining.prepare import checked_headers, hash_of_source
from convert.obtaining.stores import FOLDER, list_folder, list_models, named_places, store_paths
from convert.obtaining.writing import check_kind, other_kind
from convert.shell import quote
from convert.sources import folder as folders
from convert.sources import gguf_names, hub_cache, ollama_store, paths, selection
from convert.sources.interface import Found, as_unicode
from convert.sources.walk import Seen, is_a_dead_link, walk

_CONFIGS = {CONFIG, ADAPTER_CONFIG, "model_index.json"}  # the last is that of an image generator
# Of a folder that the user names. A copy of the hub's cache keeps a split GGUF five folders down.
MAX_DEPTH = 8
# Each file is opened, to see whether it is a GGUF, and this many take some seconds.
MAX_ENTRIES = 100_000


class Held(Struct, frozen=True, kw_only=True):
    """It has a plan, or a refusal, or else the reason why it is no chat model on this disk."""

    name: str
    source: str
    store: str
    plan: Plan | None = None
    refusal: UserError | None = None
    other_kind: str | None = None


def everything(quant: Quant | None, watcher: Watcher, beside: Sequence[Path] = ()) -> list[Held]:
    """Of the stores, and what a picker lists of the folders `beside`. Opens no connection, and
    reads no weights."""
    planned = partial(_planned, quant=quant, watcher=watcher)
    rows = {m.source: m for each in (*map(list_folder, beside), list_models()) for m in each}
    found = [planned(Held(name=m.name, source=m.source, store=m.store)) for m in rows.values()]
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
        if link := next(filter(is_a_dead_link, (root, *root.parents)), None):
            found += [_gone(store, str(link), link)] * all(h.source != str(link) for h in found)
        elif store == "Ollama":
            found += _in_one(store, root, Seen(root, error=next(walk(root, set())).error), ())
        else:
            unlisted = _unlisted(store, root, used, walked)
            found += (planned(h) for h in unlisted if h.source not in listed)
    return found


def in_folder(folder: Path, quant: Quant | None, watcher: Watcher) -> list[Held]:
    """The same of one folder. What lies past the limits is one more entry, with a refusal."""
    if not ((root := paths.existing(str(folder))) and root.is_dir()):
        raise UserError(f"There is no folder {as_unicode(str(folder))}.", "Check the path.")
    return [_whole(_planned(held, quant, watcher)) for held in _below(root, watcher)]


def is_collection(path: Path, quant: Quant | None = None) -> bool:
    """Whether this folder holds models, and is not one itself. `quant` may pick one of them."""
    if not ((root := paths.existing(str(path))) and root.is_dir()):
        return False
    picked = None
    with contextlib.suppress(OSError, UserError):
        if selection.is_convertible(paths.sizes(root)):
            return False
        picked = folders.find(ModelSpec(source=str(root), quant=quant), Watcher())
    if picked and picked.kind != "gguf":
        return False
    inside = [
        (Path(h.source), h.refusal) for h in _below(root, Watcher()) if Path(h.source) != root
    ]
    if picked is None:
        return any(_may_chat(place) for place, refusal in inside if not refusal)
    # Beside the GGUF that was picked, only other quantizations of it may go unmentioned.
    own = gguf_names.family(picked.first.name)
    return any(gguf_names.family(p.name) != own and (r or _may_chat(p)) for p, r in inside)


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
    return hash_of_source(found, digests, watcher)


def _files(held: Held) -> Collection[Path]:
    """A listed model may have no plan, as an adapter whose base is missing has none."""
    if held.plan:
        return held.plan.model.files
    with contextlib.suppress(OSError, UserError):
        return sources.find(ModelSpec(source=held.source, offline=True), Watcher()).files
    return ()


def _planned(held: Held, quant: Quant | None, watcher: Watcher) -> Held:
    watcher.check()
    if held.refusal:
        return held
    try:
        if (path := paths.existing(held.source)) and (why := other_kind(path)):
            return replace(held, other_kind=why)
        plan = make_plan(ModelSpec(source=held.source, quant=quant, offline=True), Watcher())
        if plan.model.kind == "gguf":
            if why := other_kind(plan.model.first):
                return replace(held, other_kind=why)
            check_kind(plan.model, peek_header(plan.model.first))
        return replace(held, plan=plan)
    except UserError as error:
        alone = f"To download what it lacks, scan it alone: `loopscan scan {quote(held.source)}`."
        next_step = alone if "--offline" in error.next_step else error.next_step
        return replace(held, refusal=UserError(error.problem, next_step))
    except OSError as error:
        return replace(held, refusal=unreadable(error))


def _whole(held: Held) -> Held:
    """A plan goes by the start of a header, which a cut file has too."""
    try:
        if held.plan and held.plan.model.kind == "gguf":
            checked_headers(held.plan.model)
    except UserError as error:
        return replace(held, plan=None, refusal=error)
    return held


def _may_chat(path: Path) -> bool:
    with contextlib.suppress(OSError, UserError):
        return not other_kind(path)
    return True


def unreadable(error: OSError) -> UserError:
    problem = f"{as_unicode(str(error.filename or 'A file'))} cannot be read: {error.strerror}."
    return UserError(problem, "Check its permissions.")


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


def _unlisted(store: str, root: Path, used: Collection[Path], walked: set[Path]) -> Iterator[Held]:
    """Weights in a store's folders that belong to no listed model."""
    models: set[Path] = set()
    for seen in walk(root, walked):
        folder = seen.folder
        try:
            weights = [] if models & {*folder.parents} else _other_weights(folder, seen.others)
        except (OSError, UserError):
            weights = []
        yield from _in_one(store, root, seen, used)
        if weights:
            models.add(folder)
            if not any(_place(folder / name) in used for name in weights):
                yield _held(store, root, folder)


def _below(root: Path, watcher: Watcher) -> Iterator[Held]:
    """Unlike a store, a user's folder has stray files, and models inside the folders of others."""
    # A link to a folder above would lead to all that lies beside this one.
    for seen in walk(root, {*root.parents}, MAX_DEPTH, MAX_ENTRIES):
        watcher.check()
        yield from _in_one(FOLDER, root, seen, ())
        is_pickled = _CONFIGS & {*seen.others} and not seen.ggufs
        suffixes = {".safetensors", *(selection.PICKLES if is_pickled else ())}
        if any(selection.suffix(name) in suffixes or name == INDEX for name in seen.others):
            yield _held(FOLDER, root, seen.folder)


def _in_one(store: str, root: Path, seen: Seen, used: Collection[Path]) -> Iterator[Held]:
    """The GGUFs of one folder, and what keeps any of it out of sight."""
    if isinstance(seen.error, PermissionError):
        yield replace(_held(store, root, seen.folder), refusal=unreadable(seen.error))
    if seen.past:
        problem = f"{as_unicode(str(root))} holds {seen.past}, so not all of it was searched."
        refusal = UserError(problem, "Name a folder nearer to the models.")
        yield replace(_held(store, root, seen.folder), refusal=refusal)
    for first, present in seen.ggufs.items():
        if _place(first) not in used:
            yield _held(store, root, present)
    for link in seen.dead_links:
        yield _gone(store, link.relative_to(root).as_posix(), link)


def _other_weights(folder: Path, names: Collection[str]) -> list[str]:
    """Those that are no GGUF. Below a config they may lie in a folder of their own."""
    if _CONFIGS & {*names}:
        names = {*names, *paths.sizes(folder, 1)}
    return [n for n in names if selection.names_weights(n) and not gguf_names.is_gguf(n)]


def _held(store: str, root: Path, path: Path) -> Held:
    name = str(root) if path == root else path.relative_to(root).as_posix()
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
