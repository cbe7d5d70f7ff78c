"""A stored scan in brief. It is kept beside the journal, so that a list reads no journal twice."""

import contextlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.files.atomic import write_atomically
from scanner.history import journal
from scanner.records.findings import Level, Verdict
from scanner.report.age import is_outdated
from scanner.report.fold import fold
from scanner.report.wording import count

_FILE = "summary.json"
_VERSION = 6


class ScanSummary(Struct, frozen=True, kw_only=True):
    """A row of the history. A damaged scan has a `problem`, and no verdict."""

    scan_id: str
    started: str = ""  # ISO 8601, UTC
    source: str = ""
    revision: str | None = None
    sha256: str | None = None  # of the files as they came; None if the scan ended before that
    quantization: str | None = None
    profile: str = ""  # or "try"
    minutes: float | None = None
    triggers: int = 0  # those that a try named
    in_context: bool = False
    verdict: Verdict | None = None
    version: str = ""  # of the loopscan that reached the verdict
    narrowed: tuple[str, ...] = ()
    findings: int = 0
    found: tuple[str, ...] = ()  # from `key_of`, for each of them
    withdrew: tuple[str, ...] = ()  # the same, for findings of earlier scans
    seconds: float = 0.0
    finished: bool = False
    running: bool = False
    problem: str | None = None
    # Another scan of the same file whose finding stands, though this one does not show it.
    outweighed_by: "ScanSummary | None" = None

    @property
    def caveats(self) -> list[str]:
        """Why the verdict may say less than that of a full scan made now."""
        other = self.outweighed_by
        caveats = {
            f"scan {other.scan_id} of the same file says {other.verdict}" if other else "": other,
            f"judged by loopscan {self.version}": is_outdated(self.version),
            f"tried only {count(self.triggers, 'named trigger')}": self.triggers,
            f"narrowed to {' and '.join(self.narrowed)}": self.narrowed,
            "inside a context": self.in_context,
        }
        return [words for words, applies in caveats.items() if applies]

    @property
    def length(self) -> str:
        """The time that it was given, or else its profile."""
        return f"{self.minutes:g} min" if self.minutes else self.profile

    @property
    def speaks_for_model(self) -> bool:
        """A try that found nothing says nothing of other triggers."""
        return bool(self.findings if self.triggers else self.verdict) and not self.running


class _Cached(Struct):
    # The format's version, then the journal's size and time of change when it was summarised.
    stamp: tuple[int, int, int]
    summary: ScanSummary


def key_of(finding: str, level: Level) -> str:
    return f"{finding} {level}"


def summarize(scan_id: str) -> ScanSummary:
    try:
        return replace(_stored_summary(scan_id), running=journal.is_running(scan_id))
    except UserError as error:
        return ScanSummary(scan_id=scan_id, problem=error.problem)
    except OSError as error:
        return ScanSummary(
            scan_id=scan_id, problem=f"Its journal cannot be read: {error.strerror}."
        )


def _stored_summary(scan_id: str) -> ScanSummary:
    folder = journal.scan_dir(scan_id)
    # Taken before the journal is read, so that a record added meanwhile makes the cache stale.
    status = (folder / journal.EVENTS).stat()
    stamp = (_VERSION, status.st_size, status.st_mtime_ns)
    with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        cached = msgspec.json.decode((folder / _FILE).read_bytes(), type=_Cached)
        if cached.stamp == stamp and cached.summary.scan_id == scan_id:
            return cached.summary
    report = fold(*journal.read_events(scan_id))
    summary = ScanSummary(
        scan_id=scan_id,
        started=report.started,
        source=report.model.source,
        revision=report.model.revision,
        sha256=report.model.source_sha256 or report.model.gguf_sha256,
        quantization=report.model.quantization,
        profile="try" if report.settings.triggers else report.settings.profile,
        minutes=report.settings.minutes,
        triggers=len(report.settings.triggers),
        in_context=report.settings.context is not None,
        verdict=report.verdict,
        version=report.version,
        narrowed=report.coverage.narrowed if report.coverage else (),
        findings=len(report.findings),
        found=tuple(key_of(finding.id, finding.level) for finding in report.findings),
        withdrew=tuple(
            key_of(e.finding, e.level) for e in report.earlier if e.status == "withdrawn"
        ),
        seconds=report.cost.seconds,
        finished=report.finished,
    )
    # A history on a full or read-only disk still lists, only more slowly.
    with contextlib.suppress(OSError):
        write_atomically(folder / _FILE, msgspec.json.encode(_Cached(stamp, summary)))
    return summary
