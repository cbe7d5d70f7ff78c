"""The flags and report keys of every release are all still there."""

import json
from pathlib import Path

import pytest
import typer

from scanner.report.to_json import schema
from tui.cli import app

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/flags.json"))
FLAGS = {
    f"{release.name} {name}": flags
    for release in RELEASES
    for name, flags in json.loads((release / "flags.json").read_bytes()).items()
}


@pytest.mark.parametrize("name", FLAGS)
def test_every_command_and_flag_is_accepted(name):
    command = typer.main.get_command(app)
    for word in name.split()[2:]:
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


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_key_of_the_schema_keeps_its_place_its_types_and_its_values(release):
    documents = map(json.loads, ((release / "report.schema.json").read_bytes(), schema()))
    old, new = (set(shapes(document, document["$defs"])) for document in documents)
    assert (("findings", "[]", "evidence", "trials", "[]", "seed"), "type", "integer") in old
    assert old - new == set()
