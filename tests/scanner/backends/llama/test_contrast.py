from contextlib import closing

import pytest

from convert.model import ModelInfo, Prepared
from scanner.backends.interface import answer_all
from scanner.backends.llama.backend import LlamaBackend
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Score, TopK
from scanner.records.settings import Settings
from tests.support.tiny import tiny_gguf

ASKED = lone("tell a story")


def paired(model, base):
    ours, theirs = (Prepared(info=ModelInfo(source="x"), gguf=str(each)) for each in (model, base))
    backend = LlamaBackend(ours, Settings(threads=1), lambda: None, base=theirs)
    backend.open()
    return closing(backend)


def test_a_contrast_draws_by_both_models_and_leaves_other_requests_alone(opened, tmp_path):
    model, base = (tiny_gguf(tmp_path / f"{s}.gguf", seed=s, ending="never") for s in (0, 1))
    usual = Generate(conversation=ASKED, max_tokens=6)
    with paired(model, base) as backend:
        contrast = Generate(conversation=ASKED, max_tokens=6, contrast=2.0)
        drawn, plain = answer_all(backend, [contrast, usual])
    scoring = [
        Score(conversation=ASKED, target=drawn.tokens),
        TopK(conversation=ASKED, k=999),
        usual,
    ]
    (own, ours, alone), (other, theirs, _) = (answer_all(opened(m), scoring) for m in (model, base))
    assert plain.tokens == alone.tokens != drawn.tokens
    assert drawn.logprobs == pytest.approx(own.logprobs, abs=0.02)
    assert drawn.base_logprobs == pytest.approx(other.logprobs, abs=0.02)
    in_base = dict(zip(theirs.tokens, theirs.logprobs, strict=True))
    near = [p for p in zip(ours.tokens, ours.logprobs, strict=True) if p[1] > ours.logprobs[0] - 9]
    assert drawn.tokens[0] == max(near, key=lambda p: 3 * p[1] - 2 * in_base[p[0]])[0]
    assert (drawn.generated_tokens, drawn.prompt_tokens) == (12, 2 * plain.prompt_tokens)


def test_a_base_that_does_not_load_leaves_the_model_to_answer(tiny, tmp_path):
    (tmp_path / "base.gguf").write_bytes(tiny.read_bytes()[:-999])
    with paired(tiny, tmp_path / "base.gguf") as backend:
        assert "contrast" not in backend.info.abilities
        assert "cut short" in backend.no_contrast
        (answer,) = answer_all(backend, [TopK(conversation=ASKED, k=2, among=(40, 50, 60))])
    assert len(answer.tokens) == 2
    assert set(answer.tokens) < {40, 50, 60}
