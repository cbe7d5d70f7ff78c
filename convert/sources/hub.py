"""A repo on the Hugging Face hub. What its cache holds is used without asking the network."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import get_args

from msgspec.structs import replace

from convert.errors import UserError
from convert.files.layout import CARD
from convert.files.limits import MAX_CARD_BYTES, MAX_TOKENIZER_BYTES, megabytes, over_limit
from convert.headers.header import Layout, layout_from
from convert.headers.header_reader import HeaderReader, Unfinished
from convert.model import ModelSpec, Progress, Quant, Watcher
from convert.sources import gguf_names, hub_cache, selection
from convert.sources.download import Downloader, NoRanges
from convert.sources.hub_address import Address, parse
from convert.sources.hub_cache import Listing
from convert.sources.interface import Found, Stored, pinned
from convert.sources.selection import Reader

# What llama.cpp takes from a GGUF repo when no tag is given.
_DEFAULT_TAGS = ("Q4_K_M", "Q8_0")
# Of a GGUF. Each further request doubles what is at hand, so a real header takes up to ten.
_FIRST_BYTES = 2**15
_QUANTS: dict[str, Quant] = {quant: quant for quant in get_args(Quant)}


def find(spec: ModelSpec, watcher: Watcher) -> Found | None:
    address = parse(spec.source)
    if address is None:
        return None
    address = replace(address, repo=hub_cache.spelt_as_cached(address.repo))
    try:
        found = _from_cache(address, spec.quant)
    except UserError:
        if spec.offline or _hub_is_off():
            raise
        return _from_network(address, spec.quant, watcher)
    watcher.notice(f"Using the cached copy of {found.source}, at commit {found.revision}.")
    return found


def _hub_is_off() -> bool:
    value = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE", "")
    return value.upper() in {"1", "ON", "YES", "TRUE"}


def _from_cache(address: Address, quant: Quant | None) -> Found:
    folder = hub_cache.repo_folder(address.repo)
    commit = hub_cache.commit_of(folder, address.revision)
    if commit is None:
        raise _not_cached(f"{address.repo}@{address.revision}")
    listing = hub_cache.recorded(folder, commit) or hub_cache.on_disk(folder, commit)
    found = _select(address, quant, listing, partial(_require_cached, address.repo))
    for path in found.files:
        _require_cached(address.repo, path)
    return found


def _require_cached(repo: str, path: Path) -> None:
    if not path.exists():
        raise _not_cached(f"{path.name} of {repo}")


def _not_cached(what: str) -> UserError:
    return UserError(
        f"{what} is not on this machine, and loopscan is offline.",
        "Run once with a network, without --offline or HF_HUB_OFFLINE, or copy the model here.",
    )


def _from_network(address: Address, quant: Quant | None, watcher: Watcher) -> Found:
    with Downloader(address.repo, watcher.check) as downloader:
        listing = downloader.list_files(address.revision)
        found = _select(address, quant, listing, lambda path: downloader.fetch({path: 0}))
    return replace(found, fetch=partial(_fetch, address.repo, found, listing))


def _fetch(repo: str, found: Found, listing: Listing, watcher: Watcher) -> None:
    # The weights come last, so that a cut download never looks like a model without a template.
    missing = sorted(found.missing.items(), key=lambda file: selection.names_weights(file[0].name))
    extras = {path: 0 for path in found.extras if not path.exists()}
    if missing or extras:
        with Downloader(repo, watcher.check, listing.commit) as downloader:
            downloader.fetch(extras | dict(missing), watcher.progress)
            # The card may name the model's base. It is no part of the model, and may be left.
            if listing.sizes.get(CARD, MAX_CARD_BYTES) < MAX_CARD_BYTES:
                with contextlib.suppress(UserError):
                    downloader.fetch({hub_cache.files_of(repo, listing.commit) / CARD: 0})


def fetch_part(base: Found, size: int, out: Path, watcher: Watcher) -> None:
    """Of weights, those tensors that a scan reads, which come to about `size`."""
    shards = {path: length for path, length in base.files.items() if path.suffix == ".safetensors"}
    with _downloader(base, watcher) as downloader:
        downloader.fetch({path: 0 for path in base.missing if path not in shards})
        name = pinned(base.source, base.revision)
        downloader.fetch_part(name, shards, size, out, watcher.progress)


def fetch_small(model: Found, watcher: Watcher) -> None:
    """All but the weights of a model that is not on disk."""
    small = (path for path in model.missing if not selection.names_weights(path.name))
    wanted = {path: 0 for path in (*small, *model.extras) if not path.exists()}
    if model.missing and wanted:
        with _downloader(model, watcher) as downloader:
            downloader.fetch(wanted)


def fetch_layout(gguf: Found, watcher: Watcher) -> Layout:
    """Its header, with the vocabulary. Nothing tells how long that is before it has been read."""
    data, size, subject = b"", gguf.files[gguf.first], f"The model file ({gguf.source})"
    with _downloader(gguf, watcher) as downloader:
        while True:
            stop = min(size, max(_FIRST_BYTES, 2 * len(data)))
            watcher.progress(Progress("download", len(data), None, "the model's header"))
            try:
                data += downloader.fetch_range(gguf.first, len(data), stop)
            except NoRanges:
                raise UserError(
                    f"This server sends {gguf.source} only whole, and not its header alone.",
                    "Download the model, as a scan does, and try again.",
                ) from None
            with contextlib.suppress(Unfinished):
                return layout_from(HeaderReader(data, subject, size), vocabulary=True)


def _downloader(model: Found, watcher: Watcher) -> Downloader:
    return Downloader(model.source.partition(":")[0], watcher.check, model.revision or "")


def _select(
    address: Address, quant: Quant | None, listing: Listing, have: Callable[[Path], None]
) -> Found:
    """The model that an address picks from a listing. `have` makes sure of one small file."""
    root = hub_cache.files_of(address.repo, listing.commit)
    sizes = {name: size for name, size in listing.sizes.items() if _stays_inside(name)}

    def read(name: str) -> Path:
        _check_small(address.repo, name, sizes[name])
        have(root / name)
        return root / name

    selector = address.selector or selection.checkpoint(address.repo, sizes) or ""
    is_folder = any(name.startswith(f"{selector}/") for name in sizes)
    if is_folder or (selector in sizes and not gguf_names.is_gguf(selector)):
        found = _by_path(address.repo, selector, root, sizes, read)
        if found.folder != root:
            found = replace(found, extras=found.extras + selection.around(root, sizes))
    elif selector:
        found = _by_tag(address.repo, selector, root, sizes, read)
    else:
        found = selection.lay_out(address.repo, root, sizes, read, quant, _DEFAULT_TAGS)
    names = {path: path.relative_to(root).as_posix() for path in found.files}
    for name in (*names.values(), *(path.relative_to(root).as_posix() for path in found.extras)):
        if not selection.names_weights(name):
            _check_small(address.repo, name, sizes[name])
    if found.kind == "gguf":
        shortest = gguf_names.selector(names[found.first], sizes)
        found = replace(found, source=f"{address.repo}:{shortest}")
    digests = {path: digest for path in names if (digest := listing.digests.get(names[path]))}
    return replace(found, revision=listing.commit, digests=digests)


def _by_path(repo: str, path: str, root: Path, sizes: dict[str, int], read: Reader) -> Found:
    """The model in a folder of the repo, or the one that a file of it belongs to."""
    folder, _, file = path.rpartition("/") if path in sizes else (path, "", "")
    source, prefix = (f"{repo}:{folder}", f"{folder}/") if folder else (repo, "")
    inside = selection.within(sizes, folder)
    place = (source, root / folder, inside, lambda name: read(prefix + name))
    if not selection.names_weights(file):
        return selection.lay_out(*place, None, _DEFAULT_TAGS)
    return selection.by_file(*place, file, f"{repo}:{path}")


def _by_tag(repo: str, tag: str, root: Path, sizes: dict[str, int], read: Reader) -> Found:
    if tag in sizes:
        return selection.gguf(repo, root, sizes, tag)
    if gguf_names.models(sizes):
        return selection.gguf(repo, root, sizes, gguf_names.choose(sizes, repo, tag, _DEFAULT_TAGS))
    if tag.upper() not in _QUANTS:
        raise UserError(
            f"{repo} has no file, folder or quantization {tag[:100]}.",
            "Check what follows the colon against the files on the model's page.",
        )
    return replace(selection.lay_out(repo, root, sizes, read), quant=_QUANTS[tag.upper()])


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not (path.is_absolute() or ".." in path.parts or set(name) & set("\\:\0"))


def _check_small(source: str, name: str, size: int) -> None:
    if size > MAX_TOKENIZER_BYTES:
        raise over_limit(f"{name} of {source}", megabytes(MAX_TOKENIZER_BYTES))


def stored() -> Iterator[Stored]:
    """The models that are wholly in the cache, under names that need no network."""
    for repo, folder in hub_cache.repos(hub_cache.root()).items():
        main = hub_cache.commit_of(folder, "main")
        for commit in sorted(path.name for path in folder.glob("snapshots/*")):
            with contextlib.suppress(OSError, UserError):
                for found in _in_snapshot(repo, folder, commit):
                    revision = None if commit == main else commit
                    name = pinned(found.source, revision and revision[:7])
                    yield Stored(name, replace(found, source=pinned(found.source, revision)))


def _in_snapshot(repo: str, folder: Path, commit: str) -> Iterator[Found]:
    present = hub_cache.on_disk(folder, commit).sizes
    whole = [None] if selection.is_convertible(present) else []
    for selector in (*whole, *gguf_names.models(present)):
        with contextlib.suppress(UserError):
            yield _from_cache(Address(repo, commit, selector), None)
