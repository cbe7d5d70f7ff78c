"""The models of a disk or a folder: which to scan, in what order, and what is known already."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.obtaining import inventory
from convert.obtaining.inventory import Held
from scanner.history import reuse
from scanner.history.listing import list_scans
from scanner.history.speed import as_eight_bits
from scanner.history.summary import ScanSummary
from scanner.records.findings import Acceptance
from scanner.records.settings import Settings
from scanner.report import gate
from scanner.report.model import Report
from scanner.report.overview import Row
from scanner.scan import Scan
from tui.config import Config
from tui.folders import remember


@dataclass(frozen=True)
class Entry:
    blank: Row
    scan: Scan | None = None  # None if there is nothing to run
    known: Report | UserError | None = None  # in place of a scan
    past: Sequence[Report] = ()  # of the same files, under any settings
    accepted: Sequence[Acceptance] = ()

    @property
    def row(self) -> Row:
        """Without its scan."""
        row = self.blank.with_result(self.known) if self.known else self.blank
        return self._with_standing(replace(row, stored=row.report is not None))

    def ended(self, result: Report | UserError) -> Row:
        return self._with_standing(self.blank.with_result(result))

    def _with_standing(self, row: Row) -> Row:
        earlier = reuse.outweighing(self.past, row.report, self.accepted)
        return replace(row, report=earlier, stored=True) if earlier else row


def survey(
    config: Config,
    settings: Settings,
    folders: Sequence[Path],
    watcher: Watcher,
    listed: Sequence[Path] = (),
) -> list[Entry]:
    """Of those `folders`; or else of the stores, and the folders that a picker has `listed`. The
    quickest first. It may hash files, and opens no connection."""
    held = [
        each for folder in folders for each in inventory.in_folder(folder, config.quant, watcher)
    ]
    held, history = (
        held if folders else inventory.everything(config.quant, watcher, listed),
        list_scans(),
    )
    for folder in folders:
        remember(folder)
    held.sort(key=_slowness)
    return [_entry(same, config, settings, history, watcher) for same in _grouped(held, watcher)]


def _slowness(held: Held) -> float:
    if held.plan is None:
        return math.inf
    conversion = held.plan.conversion
    return as_eight_bits(held.plan.gguf_bytes, conversion.quant if conversion else None)


def _grouped(held: Sequence[Held], watcher: Watcher) -> list[list[Held]]:
    """Only files of one size are hashed, so that no scan waits for the whole disk."""
    sizes = [each.plan and each.plan.model.files[each.plan.model.first] for each in held]
    groups: defaultdict[Hashable, list[Held]] = defaultdict(list)
    for each, size in zip(held, sizes, strict=True):
        key: Hashable = each.source
        if each.plan and sizes.count(size) > 1:
            try:
                key = inventory.content(each.plan, watcher)
            except OSError as error:
                each = replace(each, plan=None, refusal=inventory.unreadable(error))
        groups[key].append(each)
    return list(groups.values())


def _entry(
    same: Sequence[Held],
    config: Config,
    settings: Settings,
    history: Sequence[ScanSummary],
    watcher: Watcher,
) -> Entry:
    first, *others = same
    copies = tuple(f"{each.name} ({each.store})" for each in others)
    row = Row(name=first.name, source=first.source, store=first.store, copies=copies)
    if first.plan is None:
        other = replace(row, chat=False, code=0, problem=first.other_kind)
        return Entry(row if first.refusal else other, known=first.refusal)
    try:
        past = [p for e in same if e.plan for p in reuse.past_scans(e.plan, history, watcher)]
    except OSError as error:
        return Entry(row, known=inventory.unreadable(error))
    past.sort(key=lambda each: each.report.scan_id, reverse=True)
    alike = [each.report for each in past if reuse.is_alike(each, settings, config.quant)]
    done = (gate.with_accepted(report, settings.accepted) for report in alike if report.finished)
    known = next(done, None) or first.plan.memory_shortage()
    spec = ModelSpec(source=first.source, quant=config.quant, offline=True)
    scan = None if known else _continued(alike, settings) or Scan.new(spec, settings)
    return Entry(row, scan, known, [each.report for each in past], settings.accepted)


def _continued(unfinished: Sequence[Report], settings: Settings) -> Scan | None:
    """The latest of them, on the threads that are wanted now."""
    for report in unfinished:
        if gate.with_accepted(report, settings.accepted).settings == report.settings:
            with contextlib.suppress(UserError):
                scan = Scan.resume(report.scan_id, offline=True)
                now = {"threads": settings.threads, "gpu_layers": settings.gpu_layers}
                scan.settings = replace(scan.settings, **now)
                return scan
    return None
