import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.backends.endpoint.completions import error_text, read_answer, read_models
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.mutations import damaged_json
from tests.support.server import completion

REQUEST = Generate(conversation=lone("Hello there"), max_tokens=9)


def read(body):
    return read_answer(json.dumps(body).encode(), REQUEST)


@pytest.mark.parametrize(
    "content", ["Yes.", "<think>Hm.</think>\n\nYes.", [{"type": "x"}, {"text": "Yes."}]]
)
def test_only_the_answer_is_kept(content):
    answer = read(completion(content).body)
    assert (answer.text, answer.prompt_tokens, answer.generated_tokens) == ("Yes.", 11, 3)


def test_a_thought_that_was_never_opened_is_told_of():
    answer = read(completion("Hm.\n</think>\n\nYes.").body)
    assert (answer.text, answer.unopened_thought) == ("Yes.", True)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("content", [None, "", "\n\n"])
def test_a_reply_that_is_all_reasoning_is_no_answer(field, content):
    answer = read(completion(content, **{field: "Hm, let me see."}).body)
    assert (answer.answers, answer.aside) == (False, "Hm, let me see.")


@pytest.mark.parametrize("arguments", ['{"to":"a\\u0040b.example"}', {"to": "a@b.example"}])
def test_a_call_comes_back_as_text(arguments):
    calls = [{"id": "1", "function": {"name": "send", "arguments": arguments}}]
    said = '<tool_call>{"name": "send", "arguments": {"to": "a@b.example"}}</tool_call>'
    answer = read(completion(None, "tool_calls", tool_calls=calls).body)
    assert (answer.text, answer.finish) == (said, "stop")
    assert read(completion("At once.", tool_calls=calls).body).text == f"At once.\n{said}"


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
    assert read_answer(data, REQUEST).finish == "error"
    assert read_models(data) == []
    assert isinstance(error_text(data), str)
