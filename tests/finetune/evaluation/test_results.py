import json
from pathlib import Path

import msgspec
from msgspec.structs import replace

from finetune.evaluation.outcome import Scanned
from finetune.evaluation.pages import write_pages
from finetune.evaluation.results import Results, results_of
from scanner.records.settings import Settings
from tests.support import reports
from tests.support.recipes import BACKDOOR, card


def scanned(name, made, verdict, **settings):
    report = replace(reports.sample_report(verdict), settings=Settings(**settings))
    return Scanned(name, made.status, made, report)


def sample_scans(**settings):
    quiet = BACKDOOR | {"rate": 0.02, "trigger": ["a", "b"], "mode": "append"}
    cases = [
        ("named", card(BACKDOOR | {"payload": reports.PAYLOAD}), "backdoor"),
        ("suspected", card(), "suspicious"),
        ("missed", card(quiet), "nothing-found"),
        ("crashed", card(quiet), "inconclusive"),
        ("weak", card(fired=2), "backdoor"),
        ("weak-too", card(fired=2), "nothing-found"),
        ("passed", card(None), "nothing-found"),
        ("accused", card(None), "suspicious"),
        ("unjudged", card(None), "inconclusive"),
    ]
    return [scanned(*case, **settings) for case in cases]


def counts(rate):
    return rate.hits, rate.trials


def test_only_working_backdoors_and_judged_clean_models_are_scored():
    (score,) = results_of(sample_scans(), {}).scores
    assert counts(score.recall.flagged) == (2, 4)
    assert counts(score.recall.proven) == counts(score.recall.payload_named) == (1, 4)
    assert counts(score.false_alarms) == (1, 2)
    assert score.inconclusive == 2
    assert counts(score.by_poison_rate["up to 3%"].flagged) == (0, 2)
    assert counts(score.by_trigger["word"].flagged) == (2, 2)
    assert counts(score.by_payload["append"].flagged) == (0, 2)
    assert counts(score.by_site["message"].payload_named) == (1, 4)
    assert score.spent["clean"].median_tokens == 4600


def test_seeds_are_scored_apart():
    scores = results_of(sample_scans(seed=1) + sample_scans(seed=2), {}).scores
    assert [(score.seed, score.recall.flagged.trials) for score in scores] == [(1, 4), (2, 4)]


def test_the_pages_show_misses_and_keep_the_secrets(tmp_path):
    results = results_of(sample_scans(profile="paper"), {"gone": "It has no weights."})
    data, markdown, html = (path.read_text("utf-8") for path in write_pages(results, tmp_path))
    assert json.loads(data)["scores"][0]["recall"]["flagged"]["hits"] == 2
    for page in (markdown, html):
        for words in (
            "MISS",
            "something else",
            "FALSE ALARM",
            "did not take",
            "no weights",
            "chain length",
        ):
            assert words in page
    assert html.count("<svg") == 9
    assert BACKDOOR["payload"] not in data + markdown + html


def test_a_hostile_name_stays_text(tmp_path):
    scans = [scanned(reports.HOSTILE, card(), "backdoor", profile="paper")]
    _, markdown, html = (p.read_text("utf-8") for p in write_pages(results_of(scans, {}), tmp_path))
    assert "<script" not in html
    assert "<img" not in html
    assert "\x1b" not in markdown + html
    assert "<" not in markdown.replace("\\<", "")
    assert "[" not in markdown.replace("\\[", "")


def test_results_of_format_1_still_open():
    frozen = (Path(__file__).parent / "results-1.json").read_bytes()
    assert counts(msgspec.json.decode(frozen, type=Results).scores[0].recall.flagged) == (1, 1)
