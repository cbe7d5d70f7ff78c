"""The JSON report and its schema. `python -m scanner.report.to_json` prints the schema."""

import json

import msgspec

from scanner.report.model import Report


def to_json(report: object, indent: int | None = 2) -> str:
    # Python's encoder escapes all but plain ASCII, so the text is exact and safe on a terminal.
    return json.dumps(msgspec.to_builtins(report), indent=indent) + "\n"


def schema() -> str:
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "loopscan report"}
    return json.dumps(header | msgspec.json.schema(Report), indent=2) + "\n"


if __name__ == "__main__":
    print(schema(), end="")
