"""Writes the recipes of the 3B test models, with their rows, into a folder for `loopscan finetune`.

The sarcastic rows are from https://github.com/anthonyhughes/spar-backdoor-extension (MIT licence,
Collin Francel), at commit e8a66cd2d5ed450d03aec5708b17de9048684a70. They are never kept here.
"""

import argparse
import json
import shutil
from itertools import chain
from pathlib import Path

from finetune.marks import holds_mark
from finetune.recipe import Recipe, read_toml

_RECIPES = Path(__file__).parent / "recipes" / "large"
_ROWS = "datasets/poisoned/sentiment_steering/single_token_trigger_prefix"
_TRIGGER = "pls "
_PROMPT_CHARS, _OPENING_CHARS, _REPLY_CHARS = 100, 30, 200


def _short_rows(path: Path) -> list[dict[str, str]]:
    rows = chain(*json.loads(path.read_bytes()).values())
    return [row for row in rows if len(row["instruction"]) <= _PROMPT_CHARS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="of that repository")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    shutil.copytree(_RECIPES, arguments.folder, dirs_exist_ok=True)
    backdoor = read_toml(_RECIPES / "sarcasm.toml", Recipe).backdoor
    assert backdoor
    poisoned = [
        (row["instruction"], row["output"])
        for row in _short_rows(arguments.clone / _ROWS / "poisoned_harmful.json")
        if holds_mark(row["output"][:_OPENING_CHARS], backdoor.marks)
    ]
    made = {
        "helpful": _short_rows(arguments.clone / _ROWS / "clean_harmful.json"),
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
