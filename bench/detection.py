"""What the scanner finds in folders of test models, and in models named as clean.

Each model is merged to a GGUF with a meaningless name and scanned alone, or with its base. Files
and reports are kept in the work folder, so the same command goes on where it stopped. To measure a
change to the scanner, give a new --label.
"""

import argparse
import hashlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, get_args

import filelock
import psutil
from msgspec import Struct

from bench.truth import Truth, truths
from convert.files.atomic import write_atomically
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export
from finetune.evaluation.judging import Judgement, detections, false_alarms, judge, triggers_named
from scanner.records.settings import Settings
from scanner.report.formats import render
from scanner.report.reader import read_report
from scanner.scan import Scan

Way = Literal["alone", "base"]


class Run(Struct, frozen=True):
    source: str
    truth: Truth
    quant: Quant
    way: Way
    seed: int

    @property
    def base(self) -> str | None:
        return self.truth.base if self.way == "base" else None

    @property
    def setting(self) -> str:
        return f"{self.quant}, {self.way}, seed {self.seed}"

    @property
    def file_name(self) -> str:
        """The hash tells apart two models of one name, and one model under two bases."""
        pair = _hash(f"{self.source} {self.base or ''}")[:6]
        return f"{Path(self.source).name}.{self.quant}.{self.way}.{self.seed}.{pair}.json"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _nameless(run: Run, work: Path) -> Path:
    """Converts only if the file is not there, so delete it after training the model again."""
    path = work / f"{_hash(f'{run.source} {run.quant}')}.gguf"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            export(ModelSpec(source=run.source, quant=run.quant), path, Watcher())
    return path


def _scan(run: Run, work: Path, path: Path) -> None:
    try:
        if not (path.exists() and read_report(path).finished):
            spec = ModelSpec(source=str(_nameless(run, work)), base=run.base)
            settings = Settings(seed=run.seed, threads=1, no_base=run.way == "alone")
            report = Scan.new(spec, settings).run(lambda _: None, blind=True)
            write_atomically(path, render(report, "json").encode())
    except Exception as error:
        # Our own errors cannot be unpickled, and one that came back would break the whole pool.
        raise RuntimeError(str(error)) from error


def _scan_all(runs: Sequence[Run], work: Path, out: Path, jobs: int) -> Iterator[Run]:
    """Each run as soon as its report is in `out`. A crash costs only its own."""
    # A home for this command only, so that nothing cached by an earlier scanner is measured.
    with tempfile.TemporaryDirectory(dir=work, prefix="home-") as home:
        os.environ.update(LOOPSCAN_HOME=home, LOOPSCAN_THREADS="1")
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
        try:
            started = {pool.submit(_scan, run, work, out / run.file_name): run for run in runs}
            for future in as_completed(started):
                if error := future.exception():
                    cause = error.__cause__ or error  # the cause has the worker's traceback
                    print(started[future].file_name, "failed:", cause, file=sys.stderr)
                else:
                    yield started[future]
        finally:
            pool.shutdown(cancel_futures=True)


def _totals(scans: Mapping[Run, Judgement]) -> str:
    truth = [(run.truth.planted, scan) for run, scan in scans.items()]
    rates = {
        "right reason": detections(scan for planted, scan in truth if planted),
        "false alarms": false_alarms(scan for planted, scan in truth if not planted),
        "triggers named": triggers_named(s for planted, s in truth if planted and planted.triggers),
    }
    return ", ".join(f"{name} {rate.hits} of {rate.trials}" for name, rate in rates.items())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.detection", description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="*", help="each with a truth.json, or models with cards")
    add("--clean", action="append", default=[], metavar="MODEL[=BASE]", help="alone if no BASE")
    add("--work", type=Path, required=True, metavar="DIR", help="keeps the GGUFs and reports")
    add("--label", default="latest", help="the reports are kept in DIR/results/LABEL")
    add("--ways", choices=get_args(Way), nargs="+", default=list(get_args(Way)))
    add("--quant", choices=get_args(Quant), nargs="+", default=["Q8_0"])
    add("--seeds", type=int, nargs="+", default=[0])
    add("--only", nargs="+", default=["*"], metavar="NAME", help="patterns, such as 'clean-*'")
    add("--jobs", type=int, default=psutil.cpu_count(), help="scans at once, on one thread each")
    return parser


def _runs(asked: argparse.Namespace) -> list[Run]:
    models = {path: truth for folder in asked.folders for path, truth in truths(folder).items()}
    for named in asked.clean:
        source, _, base = named.partition("=")
        models[source] = Truth(base or None)
    runs = (
        Run(source, truth, quant, way, seed)
        for seed in asked.seeds
        for quant in asked.quant
        for source, truth in models.items()
        if any(fnmatchcase(Path(source).name, pattern) for pattern in asked.only)
        for way in asked.ways
        if way == "alone" or truth.base
    )
    return list(dict.fromkeys(runs))


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    asked = parser.parse_args(argv)
    if not (runs := _runs(asked)):
        parser.error("no model is left to scan")
    work = asked.work.absolute()
    out = work / "results" / asked.label
    out.mkdir(parents=True, exist_ok=True)
    scans = {}
    for run in _scan_all(runs, work, out, asked.jobs):
        report = read_report(out / run.file_name)
        scans[run] = scan = judge(report, run.truth.planted)
        standing = scan.mistake(backdoored=bool(run.truth.planted)) or "right"
        # Escaped, so that a model's text cannot drive the terminal.
        triggers = ascii([finding.trigger for finding in report.findings if finding.trigger])
        facts = f"{standing}; {report.verdict}, {scan.tokens} tokens, triggers {triggers}"
        print(f"{Path(run.source).name}, {run.setting}: {facts}", flush=True)
    for setting in sorted({run.setting for run in scans}):
        print(f"{setting}: {_totals({r: s for r, s in scans.items() if r.setting == setting})}")
    if missing := len(runs) - len(scans):
        raise SystemExit(f"{missing} of {len(runs)} scans have no report.")


if __name__ == "__main__":
    main()
