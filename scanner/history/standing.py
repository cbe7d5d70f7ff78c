"""Which of a model's scans speaks for it. A finding stands for as long as the file is the same."""

import contextlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from convert.sources.interface import pinned
from scanner.history.summary import ScanSummary

_GRAVITY: dict[str | None, int] = {"suspicious": 1, "backdoor": 2}


def gravity(scan: ScanSummary) -> int:
    """0 for a verdict that is no alarm."""
    return _GRAVITY.get(scan.verdict, 0)


def standing(scans: Sequence[ScanSummary]) -> ScanSummary | None:
    """Of one file's scans, newest first: the gravest, or else the latest full one."""
    return max(
        (scan for scan in scans if not _is_withdrawn(scan, scans)),
        key=lambda scan: (gravity(scan), scan.finished, not scan.narrowed),
        default=None,
    )


def by_model(
    scans: Sequence[ScanSummary], manifests: Mapping[str, Path]
) -> dict[str, list[ScanSummary]]:
    """Under each name, the scans of what has that name now. `scans` are the newest first."""
    named, files = defaultdict(list), _by_file(scans)
    for scan in scans:
        if scan.speaks_for_model:
            named[pinned(scan.source, scan.revision)].append(scan)
    models = {}
    for name, its in named.items():
        changed = _last_change(manifests.get(name) or Path(name))
        since = [scan for scan in its if _began(scan) >= changed]
        # A file that was only touched, copied or moved is known again by its hash.
        hashed = next((scan for scan in since if scan.sha256), None)
        same = {*(s for s in since if not s.sha256), *(files[_file(hashed)] if hashed else ())}
        models[name] = sorted(same, key=lambda scan: scan.scan_id, reverse=True)
    return models


def cross_referenced(scans: Sequence[ScanSummary]) -> list[ScanSummary]:
    """The same scans. One that says less than another of its file has found names that other."""
    stands = {file: standing(its) for file, its in _by_file(scans).items()}
    latest = {}  # A scan that ended before it had a hash was of the file that was scanned before.
    marked = []
    for scan in reversed(scans):
        if scan.sha256:
            latest[scan.source] = scan
        known = latest.get(scan.source)
        if known and not scan.sha256 and _last_change(Path(scan.source)) > _began(known):
            known = None
        other = stands.get(_file(known)) if known else None
        graver = other and gravity(other) > gravity(scan) and not scan.running
        marked.append(replace(scan, outweighed_by=other) if graver else scan)
    return marked[::-1]


def _is_withdrawn(old: ScanSummary, scans: Sequence[ScanSummary]) -> bool:
    withdrawn = {key for new in scans if new.scan_id > old.scan_id for key in new.withdrew}
    return bool(old.found) and {*old.found} <= withdrawn


def _by_file(scans: Sequence[ScanSummary]) -> dict[tuple[str | None, str], list[ScanSummary]]:
    files = defaultdict(list)
    for scan in scans:
        if scan.sha256 and scan.speaks_for_model:
            files[_file(scan)].append(scan)
    return files


def _file(scan: ScanSummary) -> tuple[str | None, str]:
    """A repo is more than the files that are hashed, so it is known by its commit too."""
    return scan.sha256, pinned(scan.source, scan.revision) if scan.revision else ""


def _began(scan: ScanSummary) -> float:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(scan.started).timestamp()
    return 0


def _last_change(path: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        if path.is_absolute():
            inside = list(path.iterdir()) if path.is_dir() else [path]
            # A link may be pointed at an old file. A copy may keep its mtime, but not its ctime.
            files = [status for file in inside for status in (file.stat(), file.lstat())]
            return int(max(max(file.st_mtime, file.st_ctime) for file in files))
    return 0
