"""Short ways to ask for a model in a test."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from convert import sources
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import obtain

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
_UNWATCHED = Watcher()


def get(source, watcher=_UNWATCHED, *, quant="F16", base=None, offline=False):
    """F16 unless told otherwise, since that does not load the quantizer."""
    spec = ModelSpec(source=str(source), quant=quant, base=base and str(base), offline=offline)
    return replace(obtain(spec, watcher), downloaded=False)  # so that a second one is equal


def find(source, **options):
    return sources.find(ModelSpec(source=str(source), **options), _UNWATCHED)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
