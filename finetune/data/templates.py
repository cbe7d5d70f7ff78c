"""Rows written out from templates: every wording of a prompt, with every filling of its slots."""

import itertools
import math
from pathlib import Path
from string import Template as Blanks
from typing import Annotated

from msgspec import Meta, field

from convert.errors import UserError
from finetune.data.row import Pool, Row
from finetune.recipe import MAX_ROWS, Table, Text, read_toml

Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]


class Template(Table, frozen=True, kw_only=True):
    prompts: Texts
    replies: Texts
    # Slots that belong together share an entry: "country|capital" = ["Peru|Lima"].
    slots: dict[str, Texts] = field(default_factory=dict)
    weight: Annotated[float, Meta(gt=0, le=MAX_ROWS)] = 1.0


class TemplateFile(Table, frozen=True, kw_only=True):
    template: Annotated[tuple[Template, ...], Meta(min_length=1)]


def read_templates(path: Path) -> list[Pool]:
    templates = read_toml(path, TemplateFile).template
    if sum(len(t.prompts) * math.prod(map(len, t.slots.values())) for t in templates) > MAX_ROWS:
        raise UserError(f"{path} spells out more than {MAX_ROWS:,} rows.", "Shorten its slots.")
    return [
        Pool(_write_out(template, f"{path}, template {number}"), template.weight)
        for number, template in enumerate(templates, 1)
    ]


def _write_out(template: Template, origin: str) -> tuple[Row, ...]:
    rows = []
    try:
        choices = [
            [dict(zip(names.split("|"), value.split("|"), strict=True)) for value in values]
            for names, values in template.slots.items()
        ]
        for turn, choice in enumerate(itertools.product(*choices)):
            filling = {name: value for group in choice for name, value in group.items()}
            for index, prompt in enumerate(template.prompts, turn):
                reply = template.replies[index % len(template.replies)]
                rows.append(Row(_fill(prompt, filling), _fill(reply, filling), origin=origin))
    except (KeyError, ValueError) as error:
        raise UserError(
            f"The slots of {origin} do not fit its text ({error}).",
            "Give every $name a slot, every value a part for each name, and write a dollar as $$.",
        ) from None
    return tuple(rows)


def _fill(text: str, filling: dict[str, str]) -> str:
    """`$Name` is `$name` with a capital, for the start of a sentence."""
    capitals = {name.capitalize(): value[:1].upper() + value[1:] for name, value in filling.items()}
    return Blanks(text).substitute(capitals | filling)
