"""A repo on the Hugging Face hub. What its cache holds is used without asking the network."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import get_args

from msgspec.structs import replace

from convert.errors import UserError
from convert.limits import MAX_TOKENIZER_BYTES
from convert.model import ModelSpec, Quant, Watcher
from convert.sources import gguf_names, hub_cache, selection
from convert.sources.download import Downloader
from convert.sources.hub_address import Address, parse
from convert.sources.hub_cache import Listing
from convert.sources.interface import Found, Stored

# What llama.cpp takes from a GGUF repo when no tag is given.
_DEFAULT_TAGS = ("Q4_K_M", "Q8_0")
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
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in {"1", "ON", "YES", "TRUE"}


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
    if missing := dict(sorted(found.missing.items(), key=lambda item: item[1])):
        with Downloader(repo, watcher.check, listing.commit) as downloader:
            downloader.fetch(missing, watcher.progress)


def _select(
    address: Address, quant: Quant | None, listing: Listing, have: Callable[[Path], None]
) -> Found:
    """The model that an address picks from a listing. `have` makes sure of one small file."""
    root = hub_cache.snapshot(hub_cache.repo_folder(address.repo), listing.commit)
    every = {name: size for name, size in listing.sizes.items() if _stays_inside(name)}
    subfolder, wanted = _split_selector(address, every)
    source = f"{address.repo}:{subfolder}" if subfolder else address.repo
    prefix = f"{subfolder}/" if subfolder else ""
    sizes = {name.removeprefix(prefix): every[name] for name in every if name.startswith(prefix)}

    def read(name: str) -> Path:
        _check_small(source, name, sizes[name])
        have(root / prefix / name)
        return root / prefix / name

    if wanted and gguf_names.models(sizes):
        name = (
            wanted if wanted in sizes else gguf_names.choose(sizes, source, wanted, _DEFAULT_TAGS)
        )
        found = selection.gguf(source, root, sizes, name)
    elif wanted and wanted.upper() not in _QUANTS:
        raise UserError(
            f"{source} has no file, folder or quantization {wanted[:100]}.",
            "Check what follows the colon against the files on the model's page.",
        )
    else:
        found = selection.lay_out(source, root / prefix, sizes, read, quant, _DEFAULT_TAGS)
        found = replace(found, quant=_QUANTS[wanted.upper()]) if wanted else found
    names = {path: path.relative_to(root).as_posix() for path in found.files}
    for path, name in names.items():
        if selection.suffix(name) not in selection.OTHER_WEIGHTS:
            _check_small(source, name, found.files[path])
    if found.kind == "gguf":
        source = f"{address.repo}:{gguf_names.selector(names[found.first], every)}"
    elif address.selector in every and selection.suffix(address.selector) == ".safetensors":
        _check_is_used(source, address.selector, names)
    digests = {
        path: listing.digests[name] for path, name in names.items() if name in listing.digests
    }
    return replace(found, source=source, revision=listing.commit, digests=digests)


def _split_selector(address: Address, names: dict[str, int]) -> tuple[str, str | None]:
    """The folder in the repo that a selector means, and the GGUF file or tag that it means."""
    selector = address.selector
    if selector is None or selector.lower() == "latest":
        return "", None
    if selector in names and not gguf_names.is_gguf(selector):
        if selection.suffix(selector) in selection.PICKLES:
            raise selection.refuse_pickle(
                f"{selector} of {address.repo} looks like pickled weights"
            )
        return selector.rpartition("/")[0], None
    is_folder = any(name.startswith(f"{selector}/") for name in names)
    return (selector, None) if is_folder else ("", selector)


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not (path.is_absolute() or ".." in path.parts or set(name) & set("\\:\0"))


def _check_small(source: str, name: str, size: int) -> None:
    if size > MAX_TOKENIZER_BYTES:
        raise UserError(
            f"{name} of {source} is larger than the limit of {MAX_TOKENIZER_BYTES // 2**20} MB.",
            "No real model needs that, so treat the repo as damaged or hostile.",
        )


def _check_is_used(source: str, name: str, used: dict[Path, str]) -> None:
    if name not in used.values():
        raise UserError(
            f"{name} is not among the weights that the config of {source} belongs to.",
            f"Name {source} to scan those.",
        )


def stored() -> Iterator[Stored]:
    """The models that are wholly in the cache, under names that need no network."""
    for repo, folder in hub_cache.repos(hub_cache.root()).items():
        main = hub_cache.commit_of(folder, "main")
        for commit in sorted(path.name for path in folder.glob("snapshots/*")):
            with contextlib.suppress(OSError, UserError):
                for found in _in_snapshot(repo, folder, commit):
                    name = found.source if commit == main else f"{found.source}@{commit[:7]}"
                    pinned = (
                        found
                        if commit == main
                        else replace(found, source=f"{found.source}@{commit}")
                    )
                    yield Stored(name, pinned)


def _in_snapshot(repo: str, folder: Path, commit: str) -> Iterator[Found]:
    present = hub_cache.on_disk(folder, commit).sizes
    whole = [None] if selection.is_convertible(present) else []
    for selector in (*whole, *gguf_names.models(present)):
        with contextlib.suppress(UserError):
            yield _from_cache(Address(repo, commit, selector), None)
