"""llama.cpp's own downloads: repos laid out as in the hub's cache, or formerly loose files."""

from collections.abc import Iterator
from pathlib import Path

import platformdirs

from convert.sources import file, hub_cache, paths
from convert.sources.interface import Stored


def roots() -> list[Path]:
    former = platformdirs.user_cache_path("llama.cpp", appauthor=False, opinion=False)
    return [paths.from_environment("LLAMA_CACHE") or former]


def stored() -> Iterator[Stored]:
    for root in roots():
        yield from file.stored_in(root, "", depth=0)
        for repo, folder in hub_cache.repos(root).items():
            for snapshot in sorted(folder.glob("snapshots/*")):
                yield from file.stored_in(snapshot, f"{repo.partition('/')[0]}/")
