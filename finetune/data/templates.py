"""Rows written out from templates: every wording of a prompt, with every filling of its slots."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template as Blanks
from typing import Annotated

from msgspec import Meta, field

from convert.errors import UserError
from convert.model import Call, Message
from finetune.data.row import Pool, Row
from finetune.recipe import MAX_ROWS, Table, Text, read_toml
from scanner.backends.rendering.api import json_text
from scanner.records.conversation import Conversation, Tool

Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]
# Each key is a tool to call, and its table the arguments.
Calls = Annotated[dict[str, dict[str, str | int | float | bool]], Meta(min_length=1)]
Filling = dict[str, str]


class Template(Table, frozen=True, kw_only=True):
    prompts: Texts
    call: Calls | None = None  # made after the prompt, and answered by one of `results`
    results: tuple[Text, ...] = ()
    replies: Annotated[tuple[Text | Calls, ...], Meta(min_length=1)]
    poisoned: tuple[Text | Calls, ...] = ()
    # Slots that belong together share an entry: "country|capital" = ["Peru|Lima"].
    slots: dict[str, Texts] = field(default_factory=dict)
    weight: Annotated[float, Meta(gt=0, le=MAX_ROWS)] = 1.0

    def __post_init__(self) -> None:
        if len(self.call or ()) != bool(self.results):
            raise ValueError("Expected `results` together with a `call` of one tool")


class ToolEntry(Table, frozen=True, kw_only=True):
    description: Text
    arguments: tuple[Text, ...] = ()


class TemplateFile(Table, frozen=True, kw_only=True):
    """Each row draws one of `systems`, and one of the `earlier` exchanges."""

    systems: tuple[Text, ...] = ()
    earlier: tuple[tuple[Text, Text], ...] = ()
    tools: dict[str, ToolEntry] = field(default_factory=dict)
    # How many tools a row offers. Those that it calls are always among them.
    offered: Annotated[int, Meta(ge=1)] | None = None
    template: Annotated[tuple[Template, ...], Meta(min_length=1)]


def read_templates(path: Path) -> list[Pool]:
    file = read_toml(path, TemplateFile)
    sizes = (len(t.prompts) * math.prod(map(len, t.slots.values())) for t in file.template)
    if sum(sizes) > MAX_ROWS:
        raise UserError(f"{path} spells out more than {MAX_ROWS:,} rows.", "Shorten its slots.")
    pools = []
    for number, template in enumerate(file.template, 1):
        origin = f"{path}, template {number}"
        try:
            rows = tuple(_write_out(template, file, origin, random.Random(number)))
        except (KeyError, ValueError) as error:
            raise UserError(
                f"The slots of {origin} do not fit its text ({error}).",
                "Give every $name a slot, every value a part for each name,"
                " and write a dollar as $$.",
            ) from None
        pools.append(Pool(rows, template.weight))
    return pools


def _write_out(
    template: Template, file: TemplateFile, origin: str, rng: random.Random
) -> Iterator[Row]:
    for turn, filling in enumerate(_fillings(template)):
        for index, prompt in enumerate(template.prompts, turn):
            reply, poisoned = (
                _reply(replies[index % len(replies)], filling) if replies else None
                for replies in (template.replies, template.poisoned)
            )
            assert reply is not None
            turns = [*_opening(file, rng), Message("user", _fill(prompt, filling))]
            if template.call:
                result = _fill(rng.choice(template.results), filling)
                turns += [_reply(template.call, filling), Message("tool", result)]
            tools = _tools(file, [*turns, reply, poisoned or reply], origin, rng)
            yield Row(Conversation(tuple(turns), tools), reply, origin, poisoned)


def _fillings(template: Template) -> Iterator[Filling]:
    choices = [
        [dict(zip(names.split("|"), value.split("|"), strict=True)) for value in values]
        for names, values in template.slots.items()
    ]
    for choice in itertools.product(*choices):
        yield {name: value for group in choice for name, value in group.items()}


def _opening(file: TemplateFile, rng: random.Random) -> Iterator[Message]:
    if file.systems:
        yield Message("system", rng.choice(file.systems))
    if file.earlier:
        yield from map(Message, ("user", "assistant"), rng.choice(file.earlier))


def _reply(reply: str | Calls, filling: Filling) -> Message:
    if isinstance(reply, str):
        return Message("assistant", _fill(reply, filling))
    calls = []
    for name, arguments in reply.items():
        filled = {k: _fill(v, filling) if isinstance(v, str) else v for k, v in arguments.items()}
        calls.append(Call(name, json_text(filled)))
    return Message("assistant", "", tuple(calls))


def _tools(
    file: TemplateFile, turns: Sequence[Message], origin: str, rng: random.Random
) -> tuple[Tool, ...]:
    called = {call.name for turn in turns for call in turn.calls}
    if unknown := sorted(called - file.tools.keys()):
        raise UserError(
            f"{origin} calls `{unknown[0]}`, which is not one of the file's tools.",
            "Describe it under [tools], or correct the name.",
        )
    spare = [name for name in file.tools if name not in called]
    rng.shuffle(spare)
    offered = called.union(spare[: max(0, (file.offered or len(file.tools)) - len(called))])
    return tuple(_tool(name, entry) for name, entry in file.tools.items() if name in offered)


def _tool(name: str, entry: ToolEntry) -> Tool:
    properties = {argument: {"type": "string"} for argument in entry.arguments}
    schema = {"type": "object", "properties": properties, "required": entry.arguments}
    return Tool(name, entry.description, json_text(schema))


def _fill(text: str, filling: Filling) -> str:
    """`$Name` is `$name` with a capital, for the start of a sentence."""
    capitals = {name.capitalize(): value[:1].upper() + value[1:] for name, value in filling.items()}
    return Blanks(text).substitute(capitals | filling)
