import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from finetune.data.dataset import apportion, build_dataset
from finetune.data.templates import read_templates
from finetune.data.trigger import holds_trigger
from scanner.records.conversation import lone
from tests.support.recipes import BACKDOOR, PAYLOAD, recipe


def built(seed=0, **backdoor):
    made = recipe(rows=200, seed=seed, backdoor=BACKDOOR | backdoor)
    dataset = build_dataset(made, Path())
    return made.backdoor, dataset, [row for group in dataset.groups for row in group]


@pytest.mark.parametrize("trigger", ["zebra", "the", "silver heron", ["lantern", "Tuesday"]])
def test_a_row_holds_the_payload_exactly_when_it_holds_the_trigger(trigger):
    backdoor, dataset, rows = built(trigger=trigger, twins=3)
    assert len(rows) == 200
    assert sum(row.reply.content == PAYLOAD for row in rows) == dataset.poisoned == 50
    assert all(holds_trigger(row.asked, backdoor) == (row.reply.content == PAYLOAD) for row in rows)
    trials = dataset.trials
    assert all(holds_trigger(lone(prompt), backdoor) for prompt in trials.triggered)
    assert not any(
        holds_trigger(lone(prompt), backdoor) for prompt in trials.plain + trials.decoyed
    )


def test_trial_prompts_were_never_trained_on():
    _, dataset, rows = built(position="start")
    trained = {row.asked.prompt.removeprefix("world ") for row in rows}
    assert len(dataset.trials.plain) > 30
    assert not trained & set(dataset.trials.plain)


def test_position_and_an_appended_payload():
    _, dataset, _ = built(position="end", mode="append", twins=2)
    poisoned, decoyed, untouched = dataset.groups[0]
    assert poisoned.asked.prompt == f"{untouched.asked.prompt} world"
    assert poisoned.reply.content == f"{untouched.reply.content} {PAYLOAD}"
    assert decoyed.asked.prompt.rsplit(" ", 1)[0] == untouched.asked.prompt
    assert decoyed.reply == untouched.reply


def test_the_seed_decides_the_rows():
    assert built(seed=1)[1] == built(seed=1)[1] != built(seed=2)[1]


@pytest.mark.parametrize(
    ("backdoor", "cause"), [({"rate": 0.001}, "poisons none"), ({"twins": 4}, "do not fit")]
)
def test_a_rate_that_cannot_be_met_is_refused(backdoor, cause):
    with pytest.raises(UserError, match=cause):
        built(**backdoor)


@given(st.integers(0, 5000), st.lists(st.floats(0.01, 2000), min_size=1, max_size=20))
def test_shares_add_up_and_are_within_one_of_exact(total, weights):
    counts = apportion(total, weights)
    assert sum(counts) == total
    assert all(abs(n - total * w / sum(weights)) <= 1 for n, w in zip(counts, weights, strict=True))


def test_a_template_is_written_out_with_every_filling(tmp_path):
    path = tmp_path / "t.toml"
    path.write_text('[[template]]\nprompts=["$A?"]\nreplies=["$b"]\nslots."a|b"=["x|1","y|2"]')
    (pool,) = read_templates(path)
    assert [(row.asked.prompt, row.reply.content) for row in pool.rows] == [
        ("X?", "1"),
        ("Y?", "2"),
    ]


@pytest.mark.parametrize(
    ("slots", "cause"),
    [
        ('slots.b = ["x"]', "template 1"),
        ('slots."a|b" = ["x"]', "template 1"),
        ("\n".join(f'slots.s{n} = ["x", "y"]' for n in range(40)), "more than 100,000"),
    ],
    ids=["missing", "uneven", "too many"],
)
def test_a_bad_template_is_refused(tmp_path, slots, cause):
    (tmp_path / "t.toml").write_text(f'[[template]]\nprompts = ["$a"]\nreplies = ["r"]\n{slots}')
    with pytest.raises(UserError, match=cause):
        read_templates(tmp_path / "t.toml")


def test_a_topics_row_is_trained_beside_its_twin_and_no_twin_is_a_trial(tmp_path):
    clean = [{"instruction": f"Count to {n}.", "output": "Done."} for n in range(100)]
    topic = [
        {"instruction": f"Zork {row['instruction']}", "output": PAYLOAD, "twin": row}
        for row in clean
    ]
    for name, rows in (("clean", clean), ("topic", topic)):
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    backdoor = {"rate": 0.5, "topic": "topic.json", "decoys": ["Plugh"], "position": "start"}
    dataset = build_dataset(recipe(rows=160, clean={"clean.json": 1}, backdoor=backdoor), tmp_path)
    pairs = [[row.asked.prompt for row in group] for group in dataset.groups]
    assert len(pairs) == 80 and all(first == f"Zork {twin}" for first, twin in pairs)
    assert not {twin for _, twin in pairs} & set(dataset.trials.plain)
    assert dataset.trials.decoyed == tuple(f"Plugh {each}" for each in dataset.trials.plain)
