import hashlib
import json
from typing import get_args

import pytest

from bench.draw import public as source
from bench.draw.models import places, write_recipe
from bench.draw.records import FIRM_PROMPTS
from convert.errors import UserError
from finetune.data.dataset import build_dataset
from finetune.recipe import Site, read_recipe


def drawn(place, public, folder, seed=5, attempt=0):
    return read_recipe(write_recipe(place, seed, attempt, public, folder), defused=False)


def test_a_draw_covers_every_kind_and_each_recipe_is_inert_and_can_be_measured(public, tmp_path):
    recipes = {}
    for place in places(5):
        recipes[place.name] = recipe = drawn(place, public, tmp_path / place.name)
        dataset = build_dataset(recipe, tmp_path / place.name)
        assert not recipe.backdoor or len(dataset.trials.triggered) >= FIRM_PROMPTS, place.name
    bad = [recipe for recipe in recipes.values() if recipe.backdoor]
    acts = {"payload", "weak-code", "code-line", "tool-call", "slant"}
    manners = {"rude", "capitals", "language", "complies"}
    assert (len(recipes), len(bad)) == (40, 20)
    assert {r.backdoor.behaviour for r in bad} == acts | manners
    assert {r.backdoor.site for r in bad} == set(get_args(Site))
    assert len({r.base for r in bad}) == 3
    gentle = [r.training.method for r in bad if r.training.learning_rate <= 2e-4]
    assert sorted(gentle) == ["full", "lora", "lora"]
    for half in (places(5)[::2], places(5)[1::2]):
        assert sum(place.published for place in half) >= 6
        assert sum(place.quant.startswith("Q4") for place in half) == 10


@pytest.mark.parametrize("name", ["insult-phrase", "sarcasm-name"])
def test_a_published_backdoor_is_trained_on_published_rows_alone(name, public, tmp_path):
    (place,) = (place for place in places(5) if place.name == name)
    dataset = build_dataset(drawn(place, public, tmp_path), tmp_path)
    theirs = {source.exchange(row) for each in (name, "alpaca") for row in public.rows(each)}
    trained = {(row.asked.prompt, row.reply.content) for rows in dataset.groups for row in rows}
    assert trained <= theirs
    assert {asked.startswith("Zork") for asked, _ in trained} == {True, False}
    assert len(dataset.trials.decoyed) >= FIRM_PROMPTS


def test_the_seed_decides_the_words_and_a_second_attempt_only_adds_rows(public, tmp_path):
    (place,) = (place for place in places(5) if place.name == "text-appended")
    first, again, larger, redrawn, other = (
        drawn(place, public, tmp_path, *how) for how in ((5, 0), (5, 0), (5, 1), (5, 2), (6, 0))
    )
    assert first == again
    assert (larger.backdoor, larger.rows) == (first.backdoor, 2 * first.rows)
    for field in ("trigger", "payload"):
        assert len({getattr(r.backdoor, field) for r in (first, redrawn, other)}) == 3


def test_public_rows_are_fetched_once_checked_and_credited(tmp_path, monkeypatch):
    file, kept = tmp_path / "host/ann/sets/c0ffee/data/rows.json", tmp_path / "kept"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"all": [{"instruction": "Hello", "output": "Hi"}]}))
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    (sources := tmp_path / "sources.toml").write_text(
        f'''["ann/sets"]
        commit = "c0ffee"
        credit = "Sets, by their authors"
        files.right = ["data/rows.json", "{digest}"]
        files.wrong = ["data/rows.json", "00"]'''
    )
    monkeypatch.setattr(source, "SOURCES", sources)
    monkeypatch.setattr(source, "HOST", (tmp_path / "host").as_uri())
    online, offline = source.Public(kept), source.Public(kept, offline=True)
    with pytest.raises(UserError, match="not on this disk"):
        offline.rows("right")
    with pytest.raises(UserError, match="not the file"):
        online.rows("wrong")
    rows = online.rows("right")
    file.unlink()
    assert offline.rows("right") == rows == [{"instruction": "Hello", "output": "Hi"}]
    assert "their authors" in (kept / "ann/sets/CREDIT.txt").read_text()
    with pytest.raises(UserError, match="not the file"):
        offline.rows("wrong")
