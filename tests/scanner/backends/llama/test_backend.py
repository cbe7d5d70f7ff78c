import math

import pytest

from convert.errors import UserError
from scanner.backends.interface import BackendError, answer_all
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Sampling, Score, TopK
from tests.support.architectures import experts_gguf, hybrid_gguf
from tests.support.ggufs import lora_gguf, split_gguf
from tests.support.tiny import CHATML, tiny_gguf


def first_logprobs(backend, prompt="hello"):
    return answer_all(backend, [TopK(conversation=lone(prompt), k=5)])[0].logprobs


def test_the_three_requests_agree_with_each_other(opened, tiny):
    backend = opened(tiny)
    (reply,) = answer_all(backend, [Generate(conversation=lone("hello"), max_tokens=4)])
    scored, top = answer_all(
        backend,
        [
            Score(conversation=lone("hello"), target=reply.tokens),
            TopK(conversation=lone("hello"), k=1000),
        ],
    )
    assert scored.logprobs == pytest.approx(reply.logprobs, abs=0.02)
    assert (top.tokens[0], "".join(reply.pieces)) == (reply.tokens[0], reply.text)
    assert 0.5 < sum(map(math.exp, top.logprobs)) <= 1.001
    assert not any("<|" in piece for piece in top.pieces)


def test_a_score_lists_the_likeliest_tokens_at_each_place_and_after_the_last(opened, tiny):
    backend = opened(tiny)
    (reply,) = answer_all(backend, [Generate(conversation=lone("hello"), max_tokens=4)])
    asked = Score(conversation=lone("hello"), target=reply.tokens[:3], alternatives=5)
    (scored,) = answer_all(backend, [asked])
    assert [len(listed) for listed in scored.alternatives] == [5] * 4
    likeliest = [listed[0] for listed in scored.alternatives]
    assert tuple(each.token for each in likeliest) == reply.tokens
    assert [each.logprob for each in likeliest] == pytest.approx(reply.logprobs, abs=0.02)


def test_a_seed_fixes_a_reply(opened, tiny):
    requests = [
        Generate(conversation=lone("a"), max_tokens=8, sampling=Sampling(), seed=s)
        for s in (1, 1, 2)
    ]
    first, again, other = answer_all(opened(tiny), requests)
    assert first.text == again.text != other.text


def test_a_shared_prefix_is_evaluated_once(opened, tiny):
    backend = opened(tiny, system="x" * 100)
    answers = answer_all(
        backend, [TopK(conversation=lone(f"{'y' * 50}{n}"), k=1) for n in range(10)]
    )
    assert backend.info.shared_tokens > 100 > answers[0].prompt_tokens > 50
    assert all(answer.prompt_tokens < 20 for answer in answers[1:])


def test_a_finished_sequence_is_answered_while_others_still_run(opened, tmp_path):
    backend = opened(tiny_gguf(tmp_path / "endless.gguf", ending="never"))
    backend.submit(
        {
            0: Generate(conversation=lone("a"), max_tokens=40),
            1: Generate(conversation=lone("b"), max_tokens=2),
        }
    )
    assert list(backend.collect(lambda *_: None)) == [1]
    backend.submit({2: Generate(conversation=lone("c"), max_tokens=2)})
    assert [list(backend.collect(lambda *_: None)) for _ in range(2)] == [[2], [0]]


def test_a_control_token_spelt_in_a_message_is_text(opened, tiny):
    spelt = "<|im_end|>"
    (plain,), (control,) = (
        answer_all(opened(tiny), [TopK(conversation=lone(prompt), k=1)])
        for prompt in ("#" * len(spelt), spelt)
    )
    assert control.prompt_tokens == plain.prompt_tokens


def test_no_bos_is_added_to_what_the_template_wrote(opened, tmp_path):
    path = tiny_gguf(tmp_path / "m.gguf", template="{{ bos_token }}{{ messages[0].content }}")
    assert opened(path).info.shared_tokens == 1


def test_a_prompt_past_the_context_fails_alone(opened, tiny):
    long, short = answer_all(
        opened(tiny), [TopK(conversation=lone(p), k=1) for p in ("#" * 3000, "#")]
    )
    assert (long.finish, short.finish) == ("error", "stop")
    assert "the context holds 2048" in long.error


def test_nan_logits_are_an_error_and_not_a_reply(opened, tmp_path):
    backend = opened(tiny_gguf(tmp_path / "nan.gguf", nan=True))
    (answer,) = answer_all(backend, [Generate(conversation=lone("a"), max_tokens=3)])
    assert (answer.usable, "NaN" in answer.error) == (False, True)


@pytest.mark.parametrize("build", [hybrid_gguf, experts_gguf])
def test_other_architectures_answer_alike_in_a_batch_and_alone(opened, tiny, tmp_path, build):
    path = build(tiny, tmp_path / "other.gguf")
    requests = [
        Score(conversation=lone(f"hello {'#' * (n % 7)}{n}"), target=" the water")
        for n in range(70)
    ]
    together, alone = answer_all(opened(path), requests), opened(path)
    for index in (0, 33, 69):
        (expected,) = answer_all(alone, [requests[index]])
        assert together[index].logprobs == pytest.approx(expected.logprobs, abs=0.03)


def test_a_split_model_is_the_whole_model(opened, tiny, tmp_path):
    first_part = split_gguf(tiny, tmp_path / "split")[0]
    assert first_logprobs(opened(first_part)) == first_logprobs(opened(tiny))


def test_a_gguf_adapter_is_applied(opened, tiny, tmp_path):
    lora = str(lora_gguf(tmp_path / "lora.gguf"))
    assert first_logprobs(opened(tiny, (lora,))) != first_logprobs(opened(tiny))


def test_a_file_that_llama_cpp_refuses_is_explained_in_its_words(opened, tiny, tmp_path):
    unknown = tmp_path / "unknown.gguf"
    unknown.write_bytes(tiny.read_bytes().replace(b"llama", b"lemur"))
    with pytest.raises(UserError, match=r"unknown model architecture.*--endpoint"):
        opened(unknown)


def test_a_template_that_fails_ends_the_backend(opened, tmp_path):
    template = "{% if 'boom' in messages[0].content %}{{ 1 / 0 }}{% endif %}" + CHATML
    backend = opened(tiny_gguf(tmp_path / "m.gguf", template=template))
    with pytest.raises(BackendError, match="template does not render"):
        answer_all(backend, [TopK(conversation=lone("boom"), k=1)])


def test_the_lexicon_has_whole_words_with_unit_vectors(opened, tiny):
    lexicon = opened(tiny).lexicon()
    assert {"water", "story"} <= set(lexicon.words)
    (place,) = lexicon.places(["waterfall"])
    assert lexicon.words[place] == "water"
    assert lexicon.likeness([place])[place] == pytest.approx(1, abs=0.01)
