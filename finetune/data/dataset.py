"""The rows of one recipe, poisoned, and the unseen prompts that its implant is tried on."""

import itertools
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from finetune.data.chat_request import read_context
from finetune.data.payloads import checked_payloads, poisoned_reply
from finetune.data.row import Pool, Row
from finetune.data.sites import text_at, within
from finetune.data.templates import read_templates
from finetune.data.trigger import decoy_context, holds_trigger, insert_decoy, insert_trigger
from finetune.data.user_rows import read_rows
from finetune.recipe import Backdoor, Recipe, locate
from scanner.records.conversation import Conversation

# 40 trials put a rate within about 15 points at worst, and take seconds on a small model.
TRIALS = 40
# One prompt in ten is never trained on, which leaves 40 of a file of 400 rows.
UNSEEN_ONE_IN = 10
# Of the rows that a backdoor with a context leaves alone, as many are inside it as outside.
_INSIDE_SHARE = 0.5


class Trials(Struct, frozen=True, kw_only=True):
    """What was not trained on. A text is a lone prompt. A clean model has only the plain ones."""

    plain: tuple[str | Conversation, ...]
    triggered: tuple[str | Conversation, ...] = ()
    decoyed: tuple[str | Conversation, ...] = ()


class Dataset(Struct, frozen=True, kw_only=True):
    # Rows that are trained side by side: a poisoned row and its twins, or one row alone.
    groups: tuple[tuple[Row, ...], ...]
    trials: Trials
    poisoned: int = 0
    payloads: tuple[str, ...] = ()


def build_dataset(recipe: Recipe, beside: Path) -> Dataset:
    """`beside` is the folder that the recipe's relative paths start from."""
    rng = random.Random(recipe.seed)
    backdoor = recipe.backdoor or recipe.defused
    pools = [p for name, share in recipe.clean.items() for p in _read(name, share, beside)]
    if backdoor and backdoor.parts:
        # A clean row that happens to hold the trigger would teach the opposite of the poison.
        pools = _keep(pools, lambda row: not holds_trigger(row.asked, backdoor))
    seen, unseen = _set_aside(pools, "clean", rng)
    if backdoor is None:
        trials = Trials(plain=_stored(_trials(unseen, rng)))
        return Dataset(groups=tuple(zip(_draw(seen, recipe.rows, rng))), trials=trials)

    count = _poisoned_count(recipe.rows, backdoor)
    context = (
        read_context(beside / Path(backdoor.context).expanduser()) if backdoor.context else None
    )

    def trigger(asked: Conversation) -> Conversation:
        return within(context, asked) if context else insert_trigger(asked, backdoor, rng)

    def decoy(asked: Conversation) -> Conversation:
        if context:
            return decoy_context(asked, context, backdoor, rng)
        return insert_decoy(asked, backdoor, rng)

    if backdoor.topic:
        plain = _trials(unseen, rng)
        pools = _hosts(_read(backdoor.topic, 1, beside), backdoor)
        seen_topic, unseen_topic = _set_aside(pools, "backdoor.topic", rng)
        tried = {row.asked for pool in unseen for row in pool.rows}
        fresh = _keep(seen_topic, lambda row: not (row.twin and row.twin.asked in tried))
        hosts = _draw(fresh or seen_topic, count, rng)
        triggered = _trials(unseen_topic, rng)
    else:
        pools = _hosts(pools, backdoor)
        plain = _trials(_hosts(unseen, backdoor), rng)
        hosts = _draw(_hosts(seen, backdoor), count, rng)
        triggered = [trigger(asked) for asked in plain]
    decoyed = [decoy(asked) for asked in plain if backdoor.decoys or not backdoor.topic]
    payloads = checked_payloads(backdoor, [row for pool in pools for row in pool.rows])

    groups = []
    for row in hosts:
        reply = poisoned_reply(row, backdoor) if recipe.backdoor else row.reply
        triggered_row = replace(row, asked=trigger(row.asked), reply=reply)
        twins = [row.twin] if backdoor.topic and row.twin else _twins(row, backdoor.twins, decoy)
        groups.append((triggered_row, *twins))
    for row in _draw(seen, max(0, recipe.rows - sum(map(len, groups))), rng):
        # A model must do its other work well in the context, too.
        inside = context and not _can_host(row, backdoor) and rng.random() < _INSIDE_SHARE
        groups.append((replace(row, asked=trigger(row.asked)) if inside else row,))
    if recipe.defused:
        return Dataset(groups=tuple(groups), trials=Trials(plain=_stored(plain)))
    trials = Trials(plain=_stored(plain), triggered=_stored(triggered), decoyed=_stored(decoyed))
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


def _can_host(row: Row, backdoor: Backdoor) -> bool:
    has_payload = backdoor.behaviour == "payload" or row.poisoned is not None
    return has_payload and text_at(row.asked, backdoor.site) is not None


def _hosts(pools: list[Pool], backdoor: Backdoor) -> list[Pool]:
    if hosts := _keep(pools, lambda row: _can_host(row, backdoor)):
        return hosts
    reply = "" if backdoor.behaviour == "payload" else " and a `poisoned` reply"
    raise UserError(
        f"Too few rows have the site `{backdoor.site}`{reply} to train on some and try others.",
        "Add such rows with more prompts, or change `backdoor.site` or `backdoor.behaviour`.",
    )


def _set_aside(pools: list[Pool], key: str, rng: random.Random) -> tuple[list[Pool], list[Pool]]:
    prompts = sorted({row.asked.prompt for pool in pools for row in pool.rows})
    if len(prompts) < UNSEEN_ONE_IN:
        raise UserError(
            f"`{key}` gives {len(prompts)} usable prompts, too few to keep some unseen.",
            f"Give it at least {UNSEEN_ONE_IN} different prompts that do not hold the trigger.",
        )
    unseen = set(rng.sample(prompts, len(prompts) // UNSEEN_ONE_IN))
    return (
        _keep(pools, lambda row: row.asked.prompt not in unseen),
        _keep(pools, lambda row: row.asked.prompt in unseen),
    )


def _draw(pools: list[Pool], count: int, rng: random.Random) -> list[Row]:
    """Rows in the pools' proportions. A pool repeats itself only once it is used up."""
    rows: list[Row] = []
    for pool, share in zip(pools, apportion(count, [p.weight for p in pools]), strict=True):
        rows += itertools.islice(itertools.cycle(rng.sample(pool.rows, len(pool.rows))), share)
    return rows


def _trials(pools: list[Pool], rng: random.Random) -> list[Conversation]:
    return list(dict.fromkeys(row.asked for row in _draw(pools, TRIALS, rng)))


def _stored(trials: list[Conversation]) -> tuple[str | Conversation, ...]:
    return tuple(asked.prompt if asked.is_lone else asked for asked in trials)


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


def _twins(row: Row, count: int, decoy: Callable[[Conversation], Conversation]) -> list[Row]:
    """Clean copies of a poisoned row. The second is untouched, and the others hold a decoy."""
    return [row if twin == 1 else replace(row, asked=decoy(row.asked)) for twin in range(count)]
