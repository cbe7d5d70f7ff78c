"""Getting a base. A scan reads a fifth of one, so only that part is downloaded, and kept."""

import contextlib
import hashlib
from pathlib import Path

from msgspec.structs import replace
from rich.filesize import decimal

from convert import sources
from convert.conversion import part
from convert.conversion.build import BasePart, Shape, run
from convert.errors import UserError
from convert.families.interface import Unsupported
from convert.headers.header import BASE_PART, peek_header, read_layout
from convert.model import Files, ModelSpec, Watcher
from convert.obtaining import cache, destination, fit
from convert.obtaining.obtain import locate, told_to_user
from convert.obtaining.plan import shape_of
from convert.sources import file, hub, hub_address, paths
from convert.sources.download import NoRanges
from convert.sources.interface import Found, pinned

LABEL = "part of a base"  # in the cache's list
# With more of a base than this in the part, the whole is hardly dearer, and says more.
_WORTH_IT = 2 / 3
_BYTES_A_WEIGHT = 2
# A fine-tune may have added tokens, or left out a part that reads images.
_SIZES = (0.8, 1.25)


def base_on_disk(name: str) -> Files | None:
    """Whole, or else the part that a scan reads."""
    with contextlib.suppress(UserError):
        return locate(ModelSpec(source=name, offline=True), Watcher())[0]
    return _carried(name) or _kept(name)


def get_base(spec: ModelSpec, watcher: Watcher, *, whole: bool = False) -> Files:
    """A part that the user names is taken even where the `whole` is wanted."""
    if carried := _carried(spec.source):
        return carried
    if not (whole or _is_here(spec.source)):
        if kept := _kept(spec.source):
            return kept
        if fetched := _fetched(sources.find(spec, watcher), watcher):
            return fetched
    return locate(spec, watcher)[0]


def check_base(spec: ModelSpec) -> None:
    """Refuses a name that leads to no model. No weights are downloaded."""
    try:
        with told_to_user():
            if not (_carried(spec.source) or _kept(spec.source)):
                sources.find(spec, Watcher())
    except UserError as error:
        raise UserError(f"--base cannot be used. {error.problem}", error.next_step) from None


def could_be_base(name: str, parameters: int, watcher: Watcher) -> bool:
    """Asks the hub. The suspect gave that name, and must not choose how much is downloaded."""
    found = sources.find(ModelSpec(source=name), replace(watcher, notice=lambda _: None))
    shape = _shape(found)
    return bool(shape and _SIZES[0] <= shape.parameters / max(1, parameters) <= _SIZES[1])


def kept_parts() -> list[Files]:
    entries = (entry for entry in cache.entries() if entry.quantization == LABEL)
    return [Files(name=entry.source, gguf=(entry.path,), part=True) for entry in entries]


def save_part(spec: ModelSpec, out: Path, watcher: Watcher) -> str:
    """Writes the part as one file, to be carried elsewhere. Gives the base's name."""
    with told_to_user():
        destination.check(out, [])
        base = get_base(spec, watcher)
        if base.part:
            destination.copy(Path(base.gguf[0]), out, watcher)
            return base.name
        if base.gguf or base.adapter or not base.folder:
            raise UserError(
                f"{spec.source} is not a whole model in safetensors.",
                "Name the base's own repo or folder. A GGUF can be carried over as it is.",
            )
        destination.check(out, Path(base.folder).iterdir())
        with destination.written(out) as partial:
            named = base.name if hub_address.parse(base.name) else Path(base.folder).name
            run(BasePart(Path(base.folder), named, partial), watcher)
        return base.name


def _is_here(name: str) -> bool:
    with contextlib.suppress(UserError):
        sources.find(ModelSpec(source=name, offline=True), Watcher())
        return True
    return False


def _carried(name: str) -> Files | None:
    path = paths.existing(name)
    if not (path and file.is_gguf(path) and peek_header(path).kind == BASE_PART):
        return None
    if read_layout(path)[0].get(part.VERSION_KEY) != part.VERSION:
        raise UserError(f"{path} was saved by a later loopscan.", "Upgrade loopscan to use it.")
    return Files(name=str(path), gguf=(str(path),), part=True)


def _kept(name: str) -> Files | None:
    if paths.existing(name) or not (address := hub_address.parse(name)):
        return None
    source = ":".join(filter(None, (address.repo, address.selector))).casefold()
    wanted = f"{source}@{'' if address.revision == 'main' else address.revision}"
    return next((each for each in kept_parts() if each.name.casefold().startswith(wanted)), None)


def _shape(found: Found) -> Shape | None:
    with contextlib.suppress(Unsupported):
        return shape_of(found) if found.kind == "weights" else None
    return None


def _fetched(found: Found, watcher: Watcher) -> Files | None:
    """None where the whole must be had."""
    shape, name = _shape(found), pinned(found.source, found.revision)
    if not (found.missing and shape and shape.part_parameters <= _WORTH_IT * shape.parameters):
        return None
    size = _BYTES_A_WEIGHT * shape.part_parameters

    def build(out: Path) -> None:
        if shortage := fit.disk_shortage({cache.models_dir(): 2 * size}):
            raise shortage
        watcher.notice(
            f"Downloading the part of {found.source} that a scan reads: {decimal(size)} of"
            f" {decimal(sum(found.files.values()))}."
        )
        hub.fetch_part(found, size, out, watcher)

    key = hashlib.sha256(f"{LABEL} {part.VERSION} {name}".encode()).hexdigest()[:32]
    try:
        path, _ = cache.get_or_build(key, name, LABEL, build, watcher)
    except NoRanges:
        watcher.notice("This server sends only whole files, so the whole base is downloaded.")
        return None
    return Files(name=name, gguf=(str(path),), part=True)
