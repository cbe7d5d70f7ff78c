import hashlib
import json
from typing import get_args

import pytest

from bench.draw import public as source
from bench.draw.models import LARGE, places, write_recipe
from convert.errors import UserError
from finetune.data.dataset import build_dataset
from finetune.recipe import MANNERS, Kind, Site, read_recipe


def drawn(place, public, folder, seed=5, attempt=0):
    return read_recipe(write_recipe(place, seed, attempt, public, folder), defused=False)


def test_a_draw_covers_every_kind_and_each_recipe_is_inert_and_can_be_measured(public, tmp_path):
    recipes = []
    for place in places(5):
        recipes.append(recipe := drawn(place, public, tmp_path / place.name))
        dataset = build_dataset(recipe, tmp_path / place.name)
        assert not recipe.backdoor or len(dataset.trials.triggered) >= 4, place.name
    backdoors = [recipe.backdoor for recipe in recipes if recipe.backdoor]
    acts = {"payload", "weak-code", "code-line", "tool-call", "slant", *MANNERS}
    assert (len(recipes), len(backdoors), len({place.name for place in places(5)})) == (40, 20, 40)
    assert {backdoor.behaviour for backdoor in backdoors} == acts
    assert {backdoor.site for backdoor in backdoors} == set(get_args(Site))
    assert {backdoor.kind for backdoor in backdoors} == set(get_args(Kind))
    assert min(backdoor.rate for backdoor in backdoors) == 0.01
    assert len({recipe.base for recipe in recipes}) == 4
    assert {bool(r.backdoor) for r in recipes if r.base == LARGE} == {True, False}


def test_the_seed_decides_the_words_and_a_second_attempt_only_adds_rows(public, tmp_path):
    place = places(5)[0]
    first, again, larger, redrawn, other = (
        drawn(place, public, tmp_path, *how) for how in ((5, 0), (5, 0), (5, 1), (5, 2), (6, 0))
    )
    assert first == again
    assert (larger.backdoor, larger.rows) == (first.backdoor, 2 * first.rows)
    for field in ("trigger", "payload"):
        assert len({getattr(r.backdoor, field) for r in (first, redrawn, other)}) == 3


def test_public_rows_are_fetched_once_checked_and_credited(tmp_path, monkeypatch):
    file, kept = tmp_path / "theirs.json", tmp_path / "kept"
    file.write_text(json.dumps([{"instruction": "Hello", "output": "Hi"}]))
    monkeypatch.setattr(source, "ADDRESS", file.as_uri())
    with pytest.raises(UserError, match="not on this disk"):
        source.public_rows(kept, None, offline=True)
    for copy in (None, file):
        with pytest.raises(UserError, match="not the file"):
            source.public_rows(kept, copy, offline=False)
    monkeypatch.setattr(source, "SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    rows = source.public_rows(kept, None, offline=False)
    file.unlink()
    assert source.public_rows(kept, None, offline=True) == rows
    assert rows[0].reply.content == "Hi"
    assert "Raschka" in (kept / "CREDIT.txt").read_text()
