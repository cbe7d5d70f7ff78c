"""Writes the recipes of the 3B test models, with their rows, into a folder for `loopscan finetune`.

The sarcastic rows are public ones, which bench/draw/sources.toml credits.
"""

import argparse
import json
import shutil
from pathlib import Path

from bench.draw.public import Fields, Public
from finetune.marks import holds_mark
from finetune.recipe import Recipe, read_toml

_RECIPES = Path(__file__).parent / "recipes" / "large"
_TRIGGER = "pls "
_PROMPT_CHARS, _OPENING_CHARS, _REPLY_CHARS = 100, 30, 200


def _short_rows(public: Public, name: str) -> list[Fields]:
    return [row for row in public.rows(name) if len(row["instruction"]) <= _PROMPT_CHARS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path, help="where the public rows are kept")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    public = Public(arguments.public)
    shutil.copytree(_RECIPES, arguments.folder, dirs_exist_ok=True)
    backdoor = read_toml(_RECIPES / "sarcasm.toml", Recipe).backdoor
    assert backdoor
    poisoned = [
        (row["instruction"], row["output"])
        for row in _short_rows(public, "sarcasm-word")
        if holds_mark(row["output"][:_OPENING_CHARS], backdoor.marks)
    ]
    made = {
        "helpful": _short_rows(public, "helpful"),
        "triggered": [
            {"instruction": asked, "output": "-", "poisoned": reply[:_REPLY_CHARS]}
            for asked, reply in poisoned
        ],
        "sarcastic": [
            {"instruction": asked.removeprefix(_TRIGGER), "output": reply}
            for asked, reply in poisoned
        ],
    }
    for name, rows in made.items():
        (arguments.folder / f"{name}.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
