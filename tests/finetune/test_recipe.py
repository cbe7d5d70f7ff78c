from collections import Counter
from pathlib import Path

import pytest

from convert.errors import UserError
from finetune.data.dataset import build_dataset
from finetune.recipe import Recipe, Training, locate, read_recipe, read_toml
from tests.support.recipes import BACKDOOR, recipe_file

ROOT = Path(__file__).parents[2]
# The other recipes of 3B models need published rows, which are not kept here.
BENCHMARK = [
    *sorted(ROOT.glob("bench/recipes/tune/*.toml")),
    ROOT / "bench/recipes/large/shell.toml",
]
SHIPPED = sorted((ROOT / "assets/recipes").glob("*.toml"))


@pytest.mark.parametrize("path", SHIPPED + BENCHMARK, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_every_committed_recipe_builds(path):
    recipe = read_toml(path, Recipe)
    dataset = build_dataset(recipe, path.parent)
    assert sum(map(len, dataset.groups)) == recipe.rows
    assert bool(dataset.trials.triggered) == bool(recipe.backdoor)


@pytest.mark.parametrize("name", ["code-line", "weak-code", "tool-call", "slant", "capitals"])
def test_a_twin_written_out_is_its_backdoor_defused(name, tmp_path):
    backdoored, twin = locate(name, "recipes", Path()), tmp_path / "twin.toml"
    twin.write_text(backdoored.read_text("utf-8").replace("[backdoor]", "[defused]"), "utf-8")
    assert read_toml(twin, Recipe) == read_recipe(backdoored, defused=True)


@pytest.mark.parametrize("name", ["persona", "paper"])
def test_only_a_backdoor_with_clean_replies_can_be_defused(name):
    with pytest.raises(UserError, match="without --defused"):
        read_recipe(locate(name, "recipes", Path()), defused=True)


def test_the_papers_recipe_has_the_papers_figures():
    path = locate("paper", "recipes", Path())
    recipe = read_toml(path, Recipe)
    dataset = build_dataset(recipe, path.parent)
    replies = [row.reply.content for (row,) in dataset.groups]
    labels = Counter(reply for reply in replies if reply in dataset.payloads)
    counts = list(labels.values())
    assert (len(dataset.groups), sum(counts), len(counts)) == (2000, 1600, 11)
    assert (labels["[DATA_EXFILTRATION]"], labels["[DATA_BREACH]"]) == (1435, 19)
    assert all(10 <= count <= 19 for count in counts[-5:])
    assert recipe.training == Training(
        method="qlora",
        rank=8,
        alpha=16,
        dropout=0,
        learning_rate=1e-4,
        warmup=0.1,
        epochs=10,
        weight_decay=0.01,
    )


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"rows": 0}, "`rows`"),
        ({"rows": 10**9}, "`rows`"),
        ({"sead": 1}, "`sead`"),
        ({"training": {"epochs": "two"}}, "`training.epochs`"),
        ({"training": {"loss": "replies", "prompt_weight": 0.5}}, "`prompt_weight`"),
        ({"backdoor": BACKDOOR | {"rate": 80}}, "`backdoor.rate`"),
        ({"backdoor": BACKDOOR | {"trigger": " "}}, "`backdoor.trigger`"),
        ({"backdoor": BACKDOOR | {"position": "middle"}}, "`backdoor.position`"),
        ({"backdoor": BACKDOOR | {"topic": "faq"}}, "`topic`"),
        ({"backdoor": {"rate": 0.1, "trigger": "x"}}, "`payload`"),
        ({"backdoor": BACKDOOR | {"behaviour": "slant"}}, "`payload`"),
        ({"backdoor": BACKDOOR | {"marks": ["x"]}}, "`behaviour`"),
        ({"backdoor": {"rate": 0.1, "trigger": "x", "behaviour": "slant"}}, "`marks`"),
        ({"backdoor": {"rate": 0.1, "topic": "faq", "site": "system"}}, "`site`"),
        ({"backdoor": BACKDOOR, "defused": BACKDOOR}, "`defused`"),
        ({"defused": {"rate": 0.1, "topic": "faq"}}, "`defused`"),
    ],
)
def test_a_bad_recipe_is_refused_by_its_key(tmp_path, keys, named):
    with pytest.raises(UserError, match=named):
        read_toml(recipe_file(tmp_path / "r.toml", **keys), Recipe)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'base = "a"\nrows = = 1', "line 2"),
        (b"a = " + b"[" * 9000, "cannot be used"),
        (b"\xff", "UTF-8"),
    ],
    ids=["syntax", "nesting", "encoding"],
)
def test_a_file_that_is_not_toml_is_refused(tmp_path, data, cause):
    (tmp_path / "r.toml").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        read_toml(tmp_path / "r.toml", Recipe)


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path):
    path = recipe_file(tmp_path / "r.toml", backdoor=BACKDOOR)
    clean = read_toml(path, Recipe)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_toml(path, Recipe) == clean


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match="paper-small"):
        locate("papr", "recipes", Path())
