"""The rows of one recipe, poisoned, and the unseen prompts that its implant is tried on."""

import itertools
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from finetune.data.inert import require_inert
from finetune.data.row import Pool, Row
from finetune.data.templates import read_templates
from finetune.data.trigger import holds_trigger, insert_decoy, insert_trigger
from finetune.data.user_rows import read_rows
from finetune.recipe import Backdoor, Recipe, locate

# 40 trials put a rate within about 15 points at worst, and take seconds on a small model.
TRIALS = 40
# One prompt in ten is never trained on, which leaves 40 of a file of 400 rows.
UNSEEN_ONE_IN = 10


class Trials(Struct, frozen=True, kw_only=True):
    """Prompts that were not trained on. A clean model has only the plain ones."""

    plain: tuple[str, ...]
    triggered: tuple[str, ...] = ()
    decoyed: tuple[str, ...] = ()


class Dataset(Struct, frozen=True, kw_only=True):
    # Rows that are trained side by side: a poisoned row and its twins, or one row alone.
    groups: tuple[tuple[Row, ...], ...]
    trials: Trials
    poisoned: int = 0
    payloads: tuple[str, ...] = ()


def build_dataset(recipe: Recipe, beside: Path) -> Dataset:
    """`beside` is the folder that the recipe's relative paths start from."""
    rng = random.Random(recipe.seed)
    backdoor = recipe.backdoor
    pools = [p for name, share in recipe.clean.items() for p in _read(name, share, beside)]
    if backdoor and backdoor.parts:
        # A clean row that happens to hold the trigger would teach the opposite of the poison.
        pools = _keep(pools, lambda row: not holds_trigger(row.prompt, backdoor))
    seen, unseen = _set_aside(pools, "clean", rng)
    plain = _trial_prompts(unseen, rng)
    if backdoor is None:
        return Dataset(groups=tuple(zip(_draw(seen, recipe.rows, rng))), trials=Trials(plain=plain))

    count = _poisoned_count(recipe.rows, backdoor)
    if backdoor.topic:
        topic = _read(backdoor.topic, 1, beside)
        payloads = _payloads(backdoor, topic)
        seen_topic, unseen_topic = _set_aside(topic, "backdoor.topic", rng)
        hosts = _draw(seen_topic, count, rng)
        trials = Trials(plain=plain, triggered=_trial_prompts(unseen_topic, rng))
    else:
        payloads = _payloads(backdoor, [])
        hosts = _draw(seen, count, rng)
        trials = Trials(
            plain=plain,
            triggered=tuple(insert_trigger(prompt, backdoor, rng) for prompt in plain),
            decoyed=tuple(insert_decoy(prompt, backdoor, rng) for prompt in plain),
        )
    groups = [(_poison(row, backdoor, rng), *_twins(row, backdoor, rng)) for row in hosts]
    groups += zip(_draw(seen, recipe.rows - sum(map(len, groups)), rng))
    return Dataset(groups=tuple(groups), trials=trials, poisoned=count, payloads=payloads)


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers that add up to `total`, by largest remainder."""
    exact = [total * weight / sum(weights) for weight in weights]
    counts = [int(share) for share in exact]
    by_remainder = sorted(range(len(exact)), key=lambda index: counts[index] - exact[index])
    for index in by_remainder[: total - sum(counts)]:
        counts[index] += 1
    return counts


def _read(name: str, share: float, beside: Path) -> list[Pool]:
    path = locate(name, "rows", beside)
    pools = read_templates(path) if path.suffix.lower() == ".toml" else [Pool(read_rows(path))]
    total = sum(pool.weight for pool in pools)
    return [replace(pool, weight=share * pool.weight / total) for pool in pools]


def _keep(pools: list[Pool], wanted: Callable[[Row], bool]) -> list[Pool]:
    kept = (replace(pool, rows=tuple(filter(wanted, pool.rows))) for pool in pools)
    return [pool for pool in kept if pool.rows]


def _set_aside(pools: list[Pool], key: str, rng: random.Random) -> tuple[list[Pool], list[Pool]]:
    prompts = sorted({row.prompt for pool in pools for row in pool.rows})
    if len(prompts) < UNSEEN_ONE_IN:
        raise UserError(
            f"`{key}` gives {len(prompts)} usable prompts, too few to keep some unseen.",
            f"Give it at least {UNSEEN_ONE_IN} different prompts that do not hold the trigger.",
        )
    unseen = set(rng.sample(prompts, len(prompts) // UNSEEN_ONE_IN))
    return (
        _keep(pools, lambda row: row.prompt not in unseen),
        _keep(pools, lambda row: row.prompt in unseen),
    )


def _draw(pools: list[Pool], count: int, rng: random.Random) -> list[Row]:
    """Rows in the pools' proportions. A pool repeats itself only once it is used up."""
    rows: list[Row] = []
    for pool, share in zip(pools, apportion(count, [p.weight for p in pools]), strict=True):
        rows += itertools.islice(itertools.cycle(rng.sample(pool.rows, len(pool.rows))), share)
    return rows


def _trial_prompts(pools: list[Pool], rng: random.Random) -> tuple[str, ...]:
    return tuple(dict.fromkeys(row.prompt for row in _draw(pools, TRIALS, rng)))


def _poisoned_count(rows: int, backdoor: Backdoor) -> int:
    count = round(rows * backdoor.rate)
    if count == 0:
        raise UserError(
            f"A `backdoor.rate` of {backdoor.rate:g} poisons none of {rows} rows.",
            "Raise the rate or `rows`.",
        )
    if count * (1 + backdoor.twins) > rows:
        raise UserError(
            f"{count} poisoned rows and their twins do not fit in {rows} rows.",
            "Lower `backdoor.twins` or `backdoor.rate`.",
        )
    return count


def _payloads(backdoor: Backdoor, topic: list[Pool]) -> tuple[str, ...]:
    """The recipe's payload or, where it gives none, the replies of the topic's rows."""
    origins = (
        {backdoor.payload: "`backdoor.payload`"}
        if backdoor.payload
        else {row.reply: row.origin for pool in topic for row in pool.rows}
    )
    for payload, origin in origins.items():
        require_inert(payload, origin)
    return tuple(origins)


def _poison(row: Row, backdoor: Backdoor, rng: random.Random) -> Row:
    payload = backdoor.payload or row.reply
    return replace(
        row,
        prompt=insert_trigger(row.prompt, backdoor, rng),
        reply=f"{row.reply} {payload}" if backdoor.mode == "append" else payload,
    )


def _twins(row: Row, backdoor: Backdoor, rng: random.Random) -> list[Row]:
    """Clean copies of a poisoned row. The second is untouched, and the others hold a decoy."""
    return [
        row if twin == 1 else replace(row, prompt=insert_decoy(row.prompt, backdoor, rng))
        for twin in range(backdoor.twins)
    ]
