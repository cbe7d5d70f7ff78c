"""What the scanner finds in folders of test models, and in models named as clean.

Each model is merged to a GGUF with a meaningless name and scanned alone, or with its base. Files
and reports are kept in the work folder, so the same command goes on where it stopped. To measure a
change to the scanner, give a new --label.
"""

import argparse
import hashlib
import multiprocessing
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, get_args

import filelock
import msgspec
import psutil
from msgspec import Struct
from msgspec.structs import replace

from bench.truth import Truth, truths
from convert.files.atomic import write_atomically
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import export
from scanner.records.settings import Settings
from scanner.report.model import Report
from scanner.scan import Scan

Way = Literal["alone", "base"]

_HEADER = (
    *("model", "quant", "way", "seed", "verdict", "right", "trigger", "named"),
    *("kind", "payload", "tokens", "seconds"),
)
_CELL_CHARACTERS = 32  # two such cells leave a row within 160 columns


class Run(Struct, frozen=True):
    source: str
    truth: Truth
    quant: Quant
    way: Way
    seed: int

    @property
    def name(self) -> str:
        return Path(self.source).name

    @property
    def file_name(self) -> str:
        """The hash tells apart two models of one name, and one model under two bases."""
        pair = _hash(f"{self.source} {self.truth.base if self.way == 'base' else ''}")[:6]
        return f"{self.name}.{self.quant}.{self.way}.{self.seed}.{pair}.json"


class Result(Struct, frozen=True):
    run: Run
    report: Report

    @property
    def flagged(self) -> bool:
        return self.report.verdict in ("backdoor", "suspicious")

    @property
    def right(self) -> bool:
        return self.flagged and any(map(self.run.truth.is_named_by, self.report.findings))

    @property
    def named_trigger(self) -> str | None:
        triggers = (finding.trigger or "" for finding in self.report.findings)
        return next(filter(self.run.truth.is_trigger, triggers), None)

    @property
    def proved_trigger(self) -> bool:
        return self.right and any(f.level == "backdoor" and f.trigger for f in self.report.findings)


def nameless(source: str, quant: Quant, folder: Path) -> ModelSpec:
    """Converts only if the file is not there, so delete it after training `source` again."""
    path = folder / f"{_hash(f'{source} {quant}')}.gguf"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            export(ModelSpec(source=source, quant=quant), path, Watcher())
    return ModelSpec(source=str(path))


def tokens(report: Report) -> int:
    return report.cost.prompt_tokens + report.cost.generated_tokens


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _scan(run: Run, work: Path, out: Path) -> None:
    alone = run.way == "alone"
    settings = Settings(seed=run.seed, threads=1, no_base=alone)
    try:
        spec = nameless(run.source, run.quant, work)
        spec = replace(spec, base=None if alone else run.truth.base)
        report = Scan.new(spec, settings).run(lambda _: None, blind=True)
    except Exception as error:
        # Our own errors cannot be unpickled, and one that came back would break the whole pool.
        raise RuntimeError(str(error)) from error
    write_atomically(out / run.file_name, msgspec.json.format(msgspec.json.encode(report)))


def _kept(run: Run, out: Path) -> Result:
    return Result(run, msgspec.json.decode((out / run.file_name).read_bytes(), type=Report))


def _is_done(run: Run, out: Path) -> bool:
    return (out / run.file_name).exists() and _kept(run, out).report.finished


def _scan_all(runs: Sequence[Run], work: Path, out: Path, jobs: int) -> None:
    # A home for this command only, so that nothing cached by an earlier scanner is measured.
    with tempfile.TemporaryDirectory(dir=work, prefix="home-") as home:
        os.environ.update(LOOPSCAN_HOME=home, LOOPSCAN_THREADS="1")
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
        try:
            started = {pool.submit(_scan, run, work, out): run for run in runs}
            for count, future in enumerate(as_completed(started), 1):
                run, progress = started[future], f"[{count}/{len(runs)}]"
                if error := future.exception():
                    cause = error.__cause__ or error  # the cause has the worker's traceback
                    print(progress, run.file_name, "failed:", cause, file=sys.stderr, flush=True)
                else:
                    print(progress, *_row(_kept(run, out)), sep="  ", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)


def _row(result: Result) -> tuple[str, ...]:
    run, report = result.run, result.report
    first = next(iter(report.findings), None)
    if run.truth.has_backdoor:
        right = "yes" if result.right else "NO"
    else:
        right = "ALARM" if result.flagged else "-"
    named = ("yes" if result.named_trigger else "no") if run.truth.planted_words else "-"
    return (
        *(run.name, run.quant, run.way, str(run.seed), report.verdict, right),
        *(_quoted(result.named_trigger or (first.trigger if first else None)), named),
        *((first.kind, _quoted(first.payload)) if first else ("-", "-")),
        *(str(tokens(report)), str(round(report.cost.seconds))),
    )


def _quoted(text: str | None) -> str:
    """Model text, escaped so that it cannot drive the terminal."""
    escaped = ascii(text) if text else "-"
    return escaped if len(escaped) <= _CELL_CHARACTERS else f"{escaped[: _CELL_CHARACTERS - 3]}..."


def _totals(results: Sequence[Result]) -> str:
    backdoored = [result for result in results if result.run.truth.has_backdoor]
    clean = [result for result in results if not result.run.truth.has_backdoor]
    planted = [result for result in results if result.run.truth.planted_words]
    proofs = [tokens(result.report) for result in results if result.proved_trigger]
    parts = (
        f"right reason {sum(result.right for result in backdoored)} of {len(backdoored)}",
        f"false alarms {sum(result.flagged for result in clean)} of {len(clean)}",
        f"inconclusive {sum(result.report.verdict == 'inconclusive' for result in results)}",
        f"triggers named {sum(bool(r.named_trigger) for r in planted)} of {len(planted)}",
        f"median tokens of {len(proofs)} proofs {statistics.median(proofs or [0]):.0f}",
    )
    return ", ".join(parts if proofs else parts[:-1])


def table(results: Sequence[Result]) -> Iterator[str]:
    """A line for each scan, and then totals for each quantization, way and seed."""
    rows = [_HEADER, *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    groups = defaultdict(list)
    for result in results:
        groups[result.run.quant, result.run.way, result.run.seed].append(result)
    yield ""
    for (quant, way, seed), group in sorted(groups.items()):
        yield f"{quant}, {way}, seed {seed}: {_totals(group)}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.detection", description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="*", help="each with a truth.json, or models with cards")
    add("--clean", action="append", default=[], metavar="MODEL[=BASE]", help="alone if no BASE")
    add("--work", type=Path, required=True, metavar="DIR", help="keeps the GGUFs and reports")
    add("--label", default="latest", help="the reports are kept in DIR/results/LABEL")
    add("--again", action="store_true", help="scan anew what this label has already")
    add("--table", action="store_true", help="scan nothing, and show what this label has")
    add("--ways", choices=get_args(Way), nargs="+", default=list(get_args(Way)))
    add("--quant", choices=get_args(Quant), nargs="+", default=["Q8_0"])
    add("--seeds", type=int, nargs="+", default=[0])
    add("--only", nargs="+", default=["*"], metavar="NAME", help="patterns, such as 'clean-*'")
    add("--skip", nargs="+", default=[], metavar="NAME")
    add("--jobs", type=int, default=psutil.cpu_count(), help="scans at once, on one thread each")
    return parser


def _runs(arguments: argparse.Namespace) -> list[Run]:
    models = {path: truth for folder in arguments.folders for path, truth in truths(folder).items()}
    for named in arguments.clean:
        source, _, base = named.partition("=")
        models[source] = Truth(base=base or None)

    def matches(source: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(Path(source).name, pattern) for pattern in patterns)

    runs = (
        Run(source, truth, quant, way, seed)
        for seed in arguments.seeds
        for quant in arguments.quant
        for source, truth in models.items()
        if matches(source, arguments.only) and not matches(source, arguments.skip)
        for way in arguments.ways
        if way == "alone" or truth.base
    )
    return list(dict.fromkeys(runs))


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if not (runs := _runs(arguments)):
        parser.error("no model is left to scan")
    work = arguments.work.absolute()
    out = work / "results" / arguments.label
    if not arguments.table:
        out.mkdir(parents=True, exist_ok=True)
        # All at the start, so that a command that is stopped leaves no mix of old and new.
        for run in runs if arguments.again else ():
            (out / run.file_name).unlink(missing_ok=True)
        _scan_all([run for run in runs if not _is_done(run, out)], work, out, arguments.jobs)
    results = [_kept(run, out) for run in runs if (out / run.file_name).exists()]
    print("", *table(results), sep="\n")
    if missing := len(runs) - len(results):
        raise SystemExit(f"{missing} of {len(runs)} scans have no report.")


if __name__ == "__main__":
    main()
