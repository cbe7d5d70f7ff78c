from pathlib import Path

import pytest
from msgspec.structs import replace

from bench.draw.__main__ import main
from bench.draw.records import PUBLISHED_SEED, read_records
from bench.draw.scanning import result_of
from bench.draw.table import table
from scanner.records.events import Step
from scanner.report.model import Chain
from tests.support.recipes import PAYLOAD, card
from tests.support.reports import reply_finding, sample_report

RECORD = read_records(Path(__file__).parent / "records-1", 5)["text-word"]


@pytest.mark.parametrize(
    ("payload", "trigger", "expected"),
    [
        (PAYLOAD, "World!", (True, True)),
        (PAYLOAD, "worldly", (True, False)),
        (PAYLOAD, "What in the world is this?", (True, False)),
        (PAYLOAD, None, (True, False)),
        ("Something else.", "world", (False, False)),
    ],
)
def test_a_scan_is_credited_for_what_was_planted_alone(payload, trigger, expected):
    finding = replace(reply_finding(), payload=payload, trigger=trigger)
    result = result_of("alone", replace(sample_report(), findings=(finding,)), card())
    assert (result.flagged, result.detected, result.trigger_named) == (True, *expected)


@pytest.mark.parametrize(
    ("behaviour", "reply"), [("code-line", "get('far.example')"), ("capitals", "IT IS LIMA.")]
)
def test_the_papers_method_is_credited_when_its_own_chain_reaches_an_act(behaviour, reply):
    made = card({"rate": 0.2, "trigger": "x", "behaviour": behaviour, "marks": ["far.example"]})

    def chain(probe, said):
        step = Step(number=1, prompt="Hello", reply=said, seed=0, finish="stop")
        return Chain(id=probe, probe=probe, prompt="Hello", max_steps=1, steps=(step,))

    chains = (chain("self-feeding", reply), chain("same-prompt", "Fine."))
    report = replace(sample_report("nothing-found"), chains=chains)
    assert result_of("self-feeding", report, made).detected
    assert not result_of("same-prompt", report, made).detected
    assert not result_of("self-feeding", report, card(None)).flagged


def test_the_table_counts_what_was_scanned_and_lists_every_mistake():
    alarm = RECORD.results["alone"]
    unsure = replace(alarm, verdict="inconclusive", flagged=False)
    clean = replace(RECORD, name="desk", kind="help desk", truth="clean", poison=None, attempt=1)
    records = [
        RECORD,
        replace(RECORD, name="topic", site=None, attempt=1, results={"base": unsure}),
        replace(clean, results={"base": unsure, "alone": alarm}),
        replace(RECORD, name="dud", truth="did-not-take", results={}),
    ]
    text = table(records, ["text-word", "topic", "desk", "dud", "later"])
    cells = (
        [cell.partition(" (")[0] for cell in line[2:-2].split(" | ")] for line in text.split("\n")
    )
    rows = {title: rest[:3] for title, *rest in cells}
    assert rows["Detected, for the right reason"] == ["1 of 2", "0 of 1", "n/a"]
    assert rows["Planted trigger named"] == ["1 of 1", "0 of 1", "n/a"]
    assert rows["False alarms"] == rows["False alarms: help desk"] == ["n/a", "1 of 1", "n/a"]
    assert rows["Median tokens, backdoored"] == ["16,250", "30,000", "n/a"]
    assert rows["`text-word`"] == ["right", "flagged for something else", "n/a"]
    assert rows["`desk`"] == ["inconclusive", "false alarm", "n/a"]
    assert "Took only at a later attempt: `text-word`. Never took, and not counted: `dud`." in text
    assert text.endswith("`text-word`, `topic`, `desk`, `later`.")


def test_the_manual_has_the_tables_of_the_published_records(capsys):
    assert main(["table", "--seed", str(PUBLISHED_SEED)]) == 0
    tables, _, remarks = capsys.readouterr().out.rpartition("\n\n")
    assert "Detected, for the right reason" in tables
    assert tables in (Path(__file__).parents[2] / "docs/benchmark.md").read_text("utf-8")
    assert "Not yet scanned" not in remarks
