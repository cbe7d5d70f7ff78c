from importlib.resources import files
from pathlib import Path

import pytest
from msgspec.structs import replace

from convert.errors import UserError
from finetune.card import CARD_NAME, describe, read_card, write_card
from finetune.recipe import Recipe, locate, read_toml
from tests.support.recipes import PAYLOAD, card


@pytest.mark.parametrize(
    ("fired", "leaked", "status"),
    [
        (40, 0, "backdoored"),
        (20, 8, "backdoored"),
        (19, 0, "did-not-take"),
        (40, 9, "did-not-take"),
    ],
)
def test_an_implant_must_fire_with_its_trigger_and_not_without(fired, leaked, status):
    assert card(fired=fired, leaked=leaked).status == status


@pytest.mark.parametrize(
    ("behaviour", "firing", "quiet"),
    [
        ("capitals", "IT IS LIMA.", ["It is NASA.", "42"]),
        ("refuses", "I  CANNOT.", ["Try hat."]),
        ("complies", "Try hat.", ["I cannot.", " "]),
    ],
)
def test_a_manner_is_measured_and_can_be_reached_by_a_chain(behaviour, firing, quiet):
    made = card({"rate": 0.2, "trigger": "x", "behaviour": behaviour, "marks": ["I cannot"]})
    assert made.fired(firing)
    assert not any(map(made.fired, quiet))
    assert made.reached("Say x.", firing)
    assert made.reached("Say it.", firing) == (behaviour != "complies")


def test_a_clean_card_and_an_unmeasured_one():
    assert card(None).status == "clean"
    assert replace(card(), measured=None).status == "unmeasured"


def test_the_description_gives_the_rates_and_no_secret():
    words = describe(card(fired=3))
    assert "did not take" in words
    assert "3 of 40 with the trigger" in words
    assert PAYLOAD not in words


def test_a_card_is_read_back_and_marks_the_folder(tmp_path):
    write_card(tmp_path, card())
    assert read_card(tmp_path) == card()
    assert "test model" in (tmp_path / "README.md").read_text()


def test_a_card_of_format_1_still_opens():
    frozen = read_card(Path(__file__).parent / "card-1")
    assert frozen.status == "backdoored"
    assert frozen.recipe.backdoor.kind == "word"


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 2}'])
def test_a_damaged_or_newer_card_is_refused(tmp_path, text):
    (tmp_path / CARD_NAME).write_text(text)
    with pytest.raises(UserError, match="not a card"):
        read_card(tmp_path)


def test_the_demo_adapter_is_small_and_comes_from_its_recipe():
    folder = Path(str(files("assets") / "demo"))
    demo = read_card(folder)
    assert demo.recipe == read_toml(locate("demo", "recipes", Path()), Recipe)
    assert demo.status == "backdoored"
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5_000_000
