"""The flags and report keys of release 0.1.0 are all still there."""

import json
from pathlib import Path

import pytest
import typer

from scanner.report.to_json import schema
from tui.cli import app

RELEASE = Path(__file__).parent / "0.1.0"
FLAGS = json.loads((RELEASE / "flags.json").read_bytes())


@pytest.mark.parametrize("name", FLAGS)
def test_every_command_and_flag_is_accepted(name):
    command = typer.main.get_command(app)
    for word in name.split()[1:]:
        command = command.commands[word]
    accepted = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
    assert set(FLAGS[name]) <= accepted


def shapes(node, definitions, path=()):
    """Every key by its path, with each type and fixed value that it may have."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]]
    yield from ((path, "value", value) for value in node.get("enum", ()))
    if "type" in node:
        yield path, "type", node["type"]
    for choice in node.get("anyOf", ()):
        yield from shapes(choice, definitions, path)
    if node.get("items"):
        yield from shapes(node["items"], definitions, (*path, "[]"))
    for key, child in node.get("properties", {}).items():
        yield from shapes(child, definitions, (*path, key))


def test_every_key_of_the_schema_keeps_its_place_its_types_and_its_values():
    documents = map(json.loads, ((RELEASE / "report.schema.json").read_bytes(), schema()))
    old, new = (set(shapes(document, document["$defs"])) for document in documents)
    assert (("findings", "[]", "evidence", "trials", "[]", "seed"), "type", "integer") in old
    assert old - new == set()
