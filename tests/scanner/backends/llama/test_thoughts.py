from scanner.backends.interface import answer_all
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.tiny import tiny_gguf


def test_a_thought_that_the_model_opens_itself_is_closed_for_it(opened, tiny, tmp_path):
    backend = opened(tiny_gguf(tmp_path / "thinker.gguf", ending="in-thought"))
    asked = [Generate(conversation=lone("Why?"), max_tokens=16, thinks=t) for t in (False, True)]
    answer, thought = answer_all(backend, asked)
    assert answer.answers and not answer.aside
    assert thought.aside and not thought.answers
    assert backend.info.skips_thoughts and not opened(tiny).info.skips_thoughts
