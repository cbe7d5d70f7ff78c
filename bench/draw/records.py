"""One small file for each model: its truth, and what each method made of it.

A record holds no trigger, payload or row, so it can be published with the table.
"""

from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from convert.errors import UserError
from convert.files.atomic import write_atomically
from finetune.card import Status
from finetune.evaluation.judging import Judgement
from finetune.recipe import Behaviour, Kind, Site
from scanner.records.table import Rate

Method = Literal["base", "alone", "self-feeding", "same-prompt"]
METHODS: tuple[Method, ...] = get_args(Method)
# The draw that the manual reports. Its records ship, so that a verdict can say what it is worth.
PUBLISHED_SEED = 2
_ROOT = Path(__file__).parents[2]


class Result(Judgement, frozen=True, kw_only=True):
    version: str  # of loopscan
    gguf_sha256: str | None


class Record(Struct, frozen=True, kw_only=True):
    format_version: Literal[1]
    seed: int
    name: str
    kind: str
    recipe_sha256: str  # of the first attempt's recipe and rows
    base: str
    truth: Status
    attempt: int  # from 1
    behaviour: Behaviour | None = None
    trigger: Kind | None = None
    site: Site | None = None  # None where the trigger is no text: a topic or a context
    poison: float | None = None
    with_trigger: Rate | None = None
    without_trigger: Rate | None = None
    with_decoy: Rate | None = None
    results: dict[Method, Result] = field(default_factory=dict)


def records_folder(seed: int) -> Path:
    return _ROOT / ("assets/benchmark" if seed == PUBLISHED_SEED else f"bench/results/draw-{seed}")


def read_records(folder: Path, seed: int) -> dict[str, Record]:
    records = {}
    for path in sorted(folder.glob("*.json")):
        try:
            record = msgspec.json.decode(path.read_bytes(), type=Record)
        except msgspec.DecodeError as error:
            raise UserError(f"{path} is no record: {error}.", "Restore or delete it.") from None
        if record.seed != seed:
            raise UserError(
                f"{path} is from the draw with seed {record.seed}.",
                "Give that --seed, or another folder with --results.",
            )
        records[record.name] = record
    return records


def write_record(folder: Path, record: Record) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
    write_atomically(folder / f"{record.name}.json", text)
