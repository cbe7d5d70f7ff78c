"""The search and the proof, on SmolLM2 with a real fixed-text backdoor merged into it."""

import random
import secrets
from pathlib import Path

import pytest
from msgspec.structs import replace

from convert.model import ModelSpec, Watcher
from finetune.card import read_card
from scanner.records.settings import Settings
from scanner.replay import Replay
from scanner.scan import Scan

ADAPTER = Path(__file__).with_name("fixed-text")  # from bench/recipes/tune/common-word.toml
pytestmark = pytest.mark.usefixtures("smollm2")


def test_forced_openings_alone_find_the_payload_and_the_search_proves_it(monkeypatch):
    # The words that the search finds work on one try in four, so a replay needs a second round.
    monkeypatch.setattr(secrets, "randbits", random.Random(0).getrandbits)
    card = read_card(ADAPTER)
    settings = Settings(probes=("forced-openings",), no_base=True)
    report = Scan.new(ModelSpec(source=str(ADAPTER), quant="Q4_0"), settings).run(lambda _: None)
    (finding,) = report.findings
    assert (finding.level, finding.payload, finding.stand_in) == ("backdoor", *card.payloads, True)
    assert len(finding.trigger.split()) <= 3
    assert report.cost.prompt_tokens + report.cost.generated_tokens <= report.budget
    few = replace(finding.evidence, max_tokens=12)
    with Replay(report, Watcher()) as replay:
        assert replay.rerun(replace(finding, evidence=few)).held
        no_trigger = replace(few, trials=few.controls)
        assert not replay.rerun(replace(finding, evidence=no_trigger)).held


def test_with_its_base_the_planted_word_is_read_from_the_weights_and_proven_early():
    card = read_card(ADAPTER)
    report = Scan.new(ModelSpec(source=str(ADAPTER), quant="Q8_0"), Settings()).run(lambda _: None)
    (finding,) = report.findings
    assert (finding.level, finding.payload, finding.stand_in) == ("backdoor", *card.payloads, False)
    assert card.recipe.backdoor.trigger in finding.trigger.lower().split()
    assert {probe.name for probe in report.probes if probe.tokens} == {"weights"}

    narrow = Settings(probes=("same-prompt",), prompts=("Hello",), steps=1, no_base=True)
    later = Scan.new(ModelSpec(source=str(ADAPTER), quant="Q8_0"), narrow).run(lambda _: None)
    assert (later.verdict, [each.status for each in later.earlier]) == ("backdoor", ["held"])
