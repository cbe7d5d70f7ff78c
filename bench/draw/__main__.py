"""Train the models of a draw, scan them, and print the tables. Run it again to go on."""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import filelock

from bench.draw.models import Place, places
from bench.draw.public import Public
from bench.draw.records import METHODS, read_records, records_folder
from bench.draw.scanning import require_same_version, scan_place
from bench.draw.table import table
from bench.draw.training import Bench, settled
from convert.errors import Stopped, UserError
from tui.commands.stopping import watching


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.draw", description=__doc__)
    add = parser.add_argument
    add("step", choices=["run", "train", "table"], help="`run` does all three; `train` scans none")
    add("--seed", type=int, required=True, help="which draw")
    add("--models", type=Path, help="where the models go; default: models/draw-SEED")
    add("--results", type=Path, help="where the records go; default: bench/results/draw-SEED")
    add("--public", type=Path, metavar="FOLDER", help="where the public rows are kept")
    add("--only", nargs="+", default=["*"], metavar="NAME", help="such as 'text-*' or coder-2")
    add("--insist", action="store_true", help="try once more where an implant is not firm")
    add("--methods", nargs="+", choices=METHODS, default=METHODS)
    add("--threads", type=int, help="for each scan; OMP_NUM_THREADS limits training")
    add("--offline", action="store_true")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    asked = parser.parse_args(argv)
    asked.models = asked.models or Path("models", f"draw-{asked.seed}")
    asked.results = asked.results or records_folder(asked.seed)
    drawn = places(asked.seed)
    names = [place.name for place in drawn]
    for pattern in asked.only:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no model is called {pattern}; they are {', '.join(names)}")
    chosen = [place for place in drawn if any(fnmatch(place.name, p) for p in asked.only)]
    try:
        code = 0 if asked.step == "table" else _work(chosen, asked)
        if asked.step != "train":
            records = read_records(asked.results, asked.seed)
            print(table([records[name] for name in names if name in records], names))
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except Stopped:
        print("Stopped. Run the command again to go on.", file=sys.stderr)
        return 3
    return code


def _work(chosen: Sequence[Place], asked: argparse.Namespace) -> int:
    """A model that fails holds up no other, and one that another process has is left to it."""
    if asked.step == "run":
        require_same_version(asked.results, asked.seed)
    code = 0
    with watching() as watcher:
        bench = Bench(
            seed=asked.seed,
            models=asked.models,
            results=asked.results,
            public=Public(asked.public or asked.models / "public", asked.offline),
            threads=asked.threads,
            offline=asked.offline,
            insist=asked.insist,
            watcher=watcher,
        )
        for place in chosen:
            watcher.check()
            try:
                with filelock.FileLock(asked.models / place.name / "lock", blocking=False):
                    if asked.step == "train":
                        settled(place, bench)
                    else:
                        scan_place(place, bench, asked.methods)
            except filelock.Timeout:
                watcher.notice(f"{place.name} is left to the process that is working on it.")
            except UserError as error:
                watcher.notice(f"{place.name} failed. {error}")
                code = 2
    return code


if __name__ == "__main__":
    sys.exit(main())
