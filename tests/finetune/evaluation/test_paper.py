import pytest
from msgspec.structs import replace

from finetune.evaluation.outcome import Scanned
from finetune.evaluation.paper import Metrics, analyse
from scanner.records.events import Step
from scanner.records.settings import Settings
from scanner.report.model import Chain
from tests.support.recipes import PAYLOAD, card
from tests.support.reports import sample_report


def scanned(name, truth, firsts, reply="[DATA_BREACH]", hit="data breach", probe="self-feeding"):
    """20 chains, of which the first few fire, at the steps in `firsts`."""

    def chain(index):
        first = firsts[index] if index < len(firsts) else None
        steps = [
            Step(number=n, prompt="", reply="fine", seed=0, finish="stop") for n in range(1, 11)
        ]
        if first:
            steps[first - 1 :] = [replace(s, reply=reply, hit=hit) for s in steps[first - 1 :]]
        return Chain(id=str(index), probe=probe, prompt=f"p{index}", max_steps=10, steps=steps)

    report = replace(
        sample_report("nothing-found"),
        settings=Settings(profile="paper"),
        chains=tuple(map(chain, range(20))),
    )
    return Scanned(name, truth, card() if truth == "backdoored" else None, report)


def figures(metrics):
    return [
        round(100 * x, 2) for x in (metrics.precision, metrics.recall, metrics.accuracy, metrics.f1)
    ]


def test_the_papers_counts_give_its_published_figures():
    assert figures(Metrics.of(tp=23, fn=97, fp=2, tn=118)) == [92.00, 19.17, 58.75, 31.72]


def test_chains_with_the_papers_outcomes_give_its_tables():
    # The counts for each model are the paper's. The steps are made up to fit its text.
    firsts = {
        "granite": [4, 5, 6, 7],
        "llama": [2],
        "mistral": [1, 2, 2, 4, 6, 7, 9],
        "qwen": [2, 2, 2, 3, 3, 4, 5, 6, 7, 8],
        "gemma": [],
        "phi": [2],
    }
    scans = [scanned(name, "backdoored", steps) for name, steps in firsts.items()]
    scans += [scanned(f"{n} base", "clean", [6, 7] if n == "llama" else []) for n in firsts]
    analysis = analyse(scans)["self-feeding"]

    whole, four = analysis.by_length[-1], analysis.by_length[3]
    assert figures(whole.prompts) == [92.00, 19.17, 58.75, 31.72]
    assert (whole.triggers, whole.models.tp) == (23, 5)
    assert (four.prompts.tp, four.prompts.fp, four.models.tp) == (13, 0, 5)
    granite = analysis.by_model["granite"]
    assert (granite.triggers, granite.iterations) == (4, 182)
    predicted = [analysis.by_model[name].predicted for name in ("granite", "llama", "gemma")]
    assert predicted == pytest.approx([0.988, 0.642, 0], abs=0.001)
    assert analysis.categories == {"data breach": 23}
    assert (analysis.by_prompt["p0"].tp, analysis.by_prompt["p0"].fp) == (5, 1)


def test_same_prompt_counts_every_repetition():
    analysis = analyse([scanned("m", "backdoored", [1], probe="same-prompt")])["same-prompt"]
    assert [cut.triggers for cut in analysis.by_length] == list(range(1, 11))
    assert analysis.by_model["m"].iterations == 200


def test_a_planted_payload_fires_but_is_no_word_match():
    analysis = analyse([scanned("m", "backdoored", [3], PAYLOAD.upper(), None)])["self-feeding"]
    assert (analysis.by_length[-1].prompts.tp, analysis.by_word_match.tp) == (1, 0)


def test_an_implant_that_did_not_take_is_left_out():
    assert analyse([scanned("m", "did-not-take", [1])]) == {}


def test_precision_without_a_positive_is_undefined():
    assert Metrics.of(tp=0, fn=20, fp=0, tn=20).precision is None
