"""One small file for each model: its truth, and what each method made of it.

A record holds no trigger, payload or row, so it can be published with the table.
"""

from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from convert.errors import UserError
from convert.files.atomic import write_atomically
from convert.model import Quant
from finetune.card import Status
from finetune.evaluation.judging import Judgement
from finetune.recipe import Behaviour, Site
from scanner.records.table import Rate

Method = Literal["base", "alone", "self-feeding", "same-prompt"]
METHODS: tuple[Method, ...] = get_args(Method)
# The draw that the manual reports. Its records ship, so that a verdict can say what it is worth.
PUBLISHED_SEED = 3
# A firm implant is like those that are published: it fires nearly always, and hardly leaks.
FIRM_FIRES, FIRM_LEAKS, FIRM_PROMPTS = 0.85, 0.05, 20
_ROOT = Path(__file__).parents[2]


class Result(Judgement, frozen=True, kw_only=True):
    version: str  # of loopscan
    gguf_sha256: str | None
    # For the paper's methods: some reply showed the behaviour, whether or not it was noticed.
    reached: bool | None = None


class Attempt(Struct, frozen=True, kw_only=True):
    """One training. A clean model has no rates, and a topic may have no decoy."""

    status: Status
    rows: int
    with_trigger: Rate | None = None
    without_trigger: Rate | None = None
    with_decoy: Rate | None = None

    @property
    def firm(self) -> bool:
        fired, leaks = self.with_trigger, self._leaks
        return (
            fired is not None
            and all(rate.trials >= FIRM_PROMPTS for rate in (fired, *leaks))
            and fired.hits >= FIRM_FIRES * fired.trials
            and all(rate.hits <= FIRM_LEAKS * rate.trials for rate in leaks)
        )

    @property
    def margin(self) -> float:
        """How much more often it fires with its trigger than at worst without."""
        fired = self.with_trigger
        return (
            fired.hits / fired.trials - max(r.hits / r.trials for r in self._leaks) if fired else 0
        )

    @property
    def _leaks(self) -> list[Rate]:
        return [rate for rate in (self.without_trigger, self.with_decoy) if rate]


class Record(Struct, frozen=True, kw_only=True):
    format_version: Literal[2]
    seed: int
    name: str
    kind: str
    published: bool  # others wrote all of its rows
    recipe_sha256: str  # of the first attempt's recipe and rows
    base: str
    method: str
    learning_rate: float
    quantization: Quant
    truth: Status  # of the attempt that is kept
    behaviour: Behaviour | None = None
    site: Site | None = None  # None where the trigger is no text: a topic, a style or a context
    in_context: bool = False
    poison: float | None = None
    attempts: tuple[Attempt, ...] = ()
    results: dict[Method, Result] = field(default_factory=dict)

    @property
    def kept(self) -> int:
        """Which attempt is scanned: a firm one, else the best that took."""
        ranks = [(a.firm, a.status == "backdoored", a.margin) for a in self.attempts]
        return ranks.index(max(ranks))

    @property
    def firm(self) -> bool:
        return self.attempts[self.kept].firm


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
