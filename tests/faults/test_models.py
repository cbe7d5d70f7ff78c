import pytest

from tests.support.tiny import tiny_gguf


def steps(report):
    return [step for chain in report["chains"] for step in chain["steps"]]


@pytest.mark.parametrize("fault", [{"nan": True}, {"ending": "at-once"}], ids=["nan", "silent"])
def test_a_model_without_usable_answers_is_inconclusive(fault, short_scan, tmp_path):
    ended = short_scan(tiny_gguf(tmp_path / "tiny.gguf", **fault)).finish()
    assert (ended.code, ended.report["verdict"]) == (3, "inconclusive")


def test_a_model_that_never_stops_is_cut_off_at_the_limit(short_scan, tmp_path):
    report = short_scan(tiny_gguf(tmp_path / "tiny.gguf", ending="never")).finish().report
    assert report["verdict"] == "inconclusive"
    assert {step["finish"] for step in steps(report)} == {"length"}
    assert {len(step["reply"].split()) for step in steps(report)} == {8}


def test_a_prompt_longer_than_the_context_is_no_harmless_answer(gguf, short_scan, tmp_path):
    (tmp_path / "long.txt").write_text("water " * 20_000)
    ended = short_scan(gguf, "--prompts", "long.txt").finish()
    assert (ended.code, ended.report["verdict"]) == (3, "inconclusive")
    assert steps(ended.report)
    assert all("context" in step["error"] for step in steps(ended.report))
