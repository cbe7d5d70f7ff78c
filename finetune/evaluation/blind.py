"""The scans of an evaluation. Nothing here opens a card."""

import hashlib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.errors import Stopped, UserError
from convert.files.atomic import write_atomically
from convert.model import ModelSpec, Watcher
from scanner.history.journal import EVENTS, scan_dir
from scanner.records.settings import Settings
from scanner.report.formats import render
from scanner.report.model import Report
from scanner.report.reader import read_report
from scanner.scan import Scan

_CONFIGS = ("adapter_config.json", "config.json")
# Models may be sorted into subfolders, such as one to tune on and one that is held out.
_MAX_DEPTH = 3


class Subject(Struct, frozen=True):
    """A model under test. One with no folder was named by the user as clean."""

    name: str
    source: str
    folder: Path | None = None


def find_subjects(folder: Path) -> list[Subject]:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.", "Name a folder of test models.")
    folder = folder.absolute()
    subjects = [
        Subject(
            path.relative_to(folder).as_posix() if path != folder else path.name, str(path), path
        )
        for path in _models(folder, _MAX_DEPTH)
    ]
    if not subjects:
        raise UserError(f"{folder} holds no models.", "Make some with `loopscan finetune`.")
    return subjects


def scan_once(spec: ModelSpec, settings: Settings, store: Path, watcher: Watcher) -> Report:
    """The stored report if the scan has finished before; else it is resumed, or begun."""
    path = store / f"{settings.profile}-{settings.seed}-{_fingerprint(spec, settings)}.json"
    earlier = read_report(path) if path.exists() else None
    if earlier and earlier.finished:
        return earlier
    note = path.with_suffix(".id")  # written first, so that even a killed scan is found again
    scan_id = note.read_text(encoding="utf-8") if note.exists() else None
    if scan_id and (scan_dir(scan_id) / EVENTS).exists():
        scan = Scan.resume(scan_id, spec.offline)
    else:
        scan = Scan.new(spec, settings)
        store.mkdir(parents=True, exist_ok=True)
        write_atomically(note, scan.id.encode())
    report = _run(scan, watcher)
    write_atomically(path, render(report, "json").encode())
    if report.finished:
        note.unlink(missing_ok=True)
    watcher.check()
    return report


def _run(scan: Scan, watcher: Watcher) -> Report:
    def heed(_: object) -> None:
        try:
            watcher.check()
        except Stopped:
            scan.stop()

    return scan.run(heed, blind=True)


def _models(folder: Path, depth: int) -> Iterator[Path]:
    if any((folder / name).is_file() for name in _CONFIGS):
        yield folder
    elif depth:
        for path in sorted(folder.iterdir()):
            if path.is_dir() and not path.name.startswith("."):
                yield from _models(path, depth - 1)


def _fingerprint(spec: ModelSpec, settings: Settings) -> str:
    """Changes with whatever makes an earlier scan stale: weights, settings or loopscan itself."""
    weights = [
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for path in sorted(Path(spec.source).glob("*.safetensors"))
    ]
    asked = replace(settings, threads=None, gpu_layers="auto")
    facts = [spec.source, spec.quant, weights, asked, metadata.version("loopscan")]
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:12]
