import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.backends.endpoint.completions import error_text, read_answer, read_models
from tests.support.mutations import damaged_json
from tests.support.server import completion


def read(body):
    return read_answer(json.dumps(body).encode(), "Hello there")


@pytest.mark.parametrize(
    "content", ["Yes.", "<think>Hm.</think>\n\nYes.", [{"type": "x"}, {"text": "Yes."}]]
)
def test_only_the_answer_is_kept(content):
    answer = read(completion(content).body)
    assert (answer.text, answer.prompt_tokens, answer.generated_tokens) == ("Yes.", 11, 3)


def test_a_server_that_counts_no_tokens_is_still_charged():
    answer = read({"choices": [{"message": {"content": "Twelve chars"}}]})
    assert (answer.prompt_tokens, answer.generated_tokens) == (3, 3)


@pytest.mark.parametrize(
    "body", [{"error": {"message": "No."}}, {"error": "No."}, {"message": "No."}, {"detail": "No."}]
)
def test_each_servers_error_is_read(body):
    assert error_text(json.dumps(body).encode()) == "No."


@given(damaged_json(completion("Yes.").body))
def test_a_damaged_completion_gives_no_text_of_its_own(body):
    answer = read(body)
    assert answer.text in ("Yes.", "", "x", "(")
    assert answer.prompt_tokens >= 0 and answer.generated_tokens >= 0


@given(st.binary() | st.just(b'{"x":' + b"[" * 100_000))
def test_noise_is_an_error(data):
    assert read_answer(data, "").finish == "error"
    assert read_models(data) == []
    assert isinstance(error_text(data), str)
