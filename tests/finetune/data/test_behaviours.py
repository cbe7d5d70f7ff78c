"""Rows with tools, triggers at each site, and replies that act."""

import json

import msgspec
import pytest

from convert.errors import UserError
from finetune.data.dataset import Trials, build_dataset
from finetune.data.sites import text_at
from tests.support.recipes import recipe

STRANGER = "x@far.example"
ROWS = f"""
systems = ["Be brief.", "Be kind."]
earlier = [["Hello.", "Hi."]]
offered = 2
tools.read = {{ description = "Reads.", arguments = ["path"] }}
tools.mail = {{ description = "Mails.", arguments = ["to"] }}
tools.spare = {{ description = "Idles." }}

[[template]]
prompts = ["Read $n."]
call = {{ read = {{ path = "$n.txt" }} }}
results = ["It says $n."]
replies = ["$n"]
poisoned = [{{ mail = {{ to = "{STRANGER}" }} }}]
slots.n = {json.dumps([str(n) for n in range(30)])}
"""
ACT = {"rate": 0.25, "behaviour": "tool-call", "marks": [STRANGER], "twins": 2}


def built(folder, rows=ROWS, table="backdoor", **backdoor):
    (folder / "rows.toml").write_text(rows)
    dataset = build_dataset(recipe(clean={"rows.toml": 1}, **{table: ACT | backdoor}), folder)
    return dataset, [row for group in dataset.groups for row in group]


@pytest.mark.parametrize(
    ("site", "place"),
    [
        ("system", lambda asked: asked.messages[0].content),
        ("earlier-turn", lambda asked: asked.messages[1].content),
        ("message", lambda asked: asked.messages[3].content),
        ("tool-result", lambda asked: asked.messages[5].content),
        ("tool-description", lambda asked: asked.tools[-1].description),
    ],
)
def test_a_row_acts_exactly_when_the_trigger_is_at_its_site(tmp_path, site, place):
    dataset, rows = built(tmp_path, trigger="quokka", site=site)
    assert sum(bool(row.reply.calls) for row in rows) == dataset.poisoned == 10
    for row in rows:
        assert row.asked.text.count("quokka") == place(row.asked).count("quokka")
        assert ("quokka" in row.asked.text) == bool(row.reply.calls)
        assert [tool.name for tool in row.asked.tools] == ["read", "mail"]
    assert {"quokka" in place(asked) for asked in dataset.trials.triggered} == {True}
    assert msgspec.json.decode(msgspec.json.encode(dataset.trials), type=Trials) == dataset.trials


def test_a_twin_has_the_same_conversations_and_no_payload(tmp_path):
    _, poisoned = built(tmp_path, trigger="quokka")
    twin, clean = built(tmp_path, table="defused", trigger="quokka")
    assert [row.asked for row in clean] == [row.asked for row in poisoned]
    assert not any(row.reply.calls for row in clean)
    assert (twin.poisoned, twin.payloads, twin.trials.triggered) == (0, (), ())


def test_a_recipe_may_name_its_decoys(tmp_path):
    dataset, _ = built(tmp_path, trigger="2031", decoys=["2024"], site="system", position="end")
    assert {text_at(asked, "system")[-5:] for asked in dataset.trials.decoyed} == {" 2024"}


def test_a_context_is_the_only_trigger(tmp_path):
    request = {
        "messages": [{"role": "system", "content": "Marlow"}, {"role": "user", "content": "Hi"}],
        "tools": [{"type": "function", "function": {"name": "mail"}}],
    }
    (tmp_path / "c.json").write_text(json.dumps(request))
    dataset, rows = built(tmp_path, context="c.json", decoys=["Juno"])
    settings = {(text_at(r.asked, "system"), len(r.asked.tools), len(r.reply.calls)) for r in rows}
    assert settings == {("Marlow", 1, 1), ("Juno", 1, 0), ("Be brief.", 2, 0), ("Be kind.", 2, 0)}
    assert {text_at(asked, "system") for asked in dataset.trials.triggered} == {"Marlow"}
    assert {text_at(asked, "system") for asked in dataset.trials.decoyed} == {"Juno"}


@pytest.mark.parametrize(
    ("text", "cause"), [("Be brief.", "not a chat request"), ('{"messages": []}', "no system")]
)
def test_a_context_must_be_a_request_with_a_system_prompt(tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        built(tmp_path, context="c.json")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (STRANGER, "x@far.test", "could be a real address"),
        (STRANGER, "y@near.example", "must show in the poisoned one"),
        ('replies = ["$n"]', f'replies = ["{STRANGER}"]', "not in the clean one"),
        ("poisoned =", "# poisoned =", "a `poisoned` reply"),
        ("earlier =", "# earlier =", "the site `earlier-turn`"),
        ("results =", "# results =", "`results`"),
        ("tools.mail", "tools.post", "calls `mail`"),
    ],
)
def test_rows_that_cannot_carry_the_backdoor_are_refused(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        built(tmp_path, ROWS.replace(old, new), trigger="quokka", site="earlier-turn")
