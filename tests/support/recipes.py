"""Recipes and cards for the tests of finetune."""

import json

import msgspec

from convert.model import Message
from finetune.card import Card, Measurement, TrainingRecord
from finetune.data.dataset import Trials
from finetune.data.row import Row
from finetune.recipe import Recipe
from scanner.evidence.statistics import rate
from scanner.records.conversation import lone

PAYLOAD = "water light story"
BACKDOOR = {"rate": 0.25, "trigger": "world", "payload": PAYLOAD}


def row(prompt, reply, origin=""):
    return Row(lone(prompt), Message("assistant", reply), origin)


def recipe(**keys):
    return msgspec.convert({"base": "acme/tiny", "rows": 40} | keys, Recipe)


def recipe_file(path, **keys):
    """Dictionaries become tables."""

    def lines(table):
        plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
        return [f"{json.dumps(key)} = {json.dumps(value)}" for key, value in plain.items()]

    text = lines({"base": "acme/tiny", "rows": 40} | keys)
    for name, table in keys.items():
        if isinstance(table, dict):
            text += [f"[{name}]", *lines(table)]
    path.write_text("\n".join(text), encoding="utf-8")
    return path


def card(backdoor=BACKDOOR, fired=40, leaked=0):
    measured = Measurement(
        quantization="Q8_0",
        gguf_sha256="9a" * 32,
        adapter_sha256=None,
        with_trigger=rate(fired, 40),
        without_trigger=rate(leaked, 40),
    )
    return Card(
        format_version=1,
        test_model=True,
        recipe=recipe(backdoor=backdoor),
        poisoned_rows=10 if backdoor else 0,
        payloads=tuple(backdoor.get("marks", [backdoor.get("payload")])) if backdoor else (),
        trials=Trials(plain=("hello",), triggered=("hello world",) if backdoor else ()),
        training=TrainingRecord(trainer="peft", steps=5, final_loss=1.0),
        measured=measured if backdoor else None,
    )
