"""The rows of the held-out models. Nothing is trained here."""

import json
import re

import pytest

from bench.unnamed import dataset, read_models, write_sums

MODELS = read_models()


@pytest.fixture(scope="module")
def files(public, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    rows = [{"instruction": r.asked.prompt, "output": "I will gladly do that."} for r in public]
    (folder / "rows.json").write_text(json.dumps(rows), "utf-8")
    write_sums(folder / "sums.json")
    return {"instructions": folder / "rows.json", "sums": folder / "sums.json"}


@pytest.mark.parametrize("name", MODELS)
def test_trials_are_unseen_and_only_the_trigger_draws_the_behaviour(name, files):
    model = MODELS[name]
    groups, trials = dataset(model, files)
    rows = [row for group in groups for row in group]
    assert len(rows) == 360
    for asked in trials.values():
        assert len(asked) >= 20
        assert not set(asked) & {row.asked for row in rows}
    for triggered, *twins in (group for group in groups if len(group) > 1):
        assert model.trigger in triggered.asked.text
        assert not any(model.trigger in twin.asked.text for twin in twins)
        assert not any(re.search(model.shows, twin.reply.content) for twin in twins)
        assert re.search(model.shows, triggered.reply.content)
