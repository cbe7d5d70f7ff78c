"""Wherever in a server's reply a text stands, it is kept."""

import json

import pytest

from scanner.backends.endpoint.completions import read_answer
from scanner.records.conversation import lone
from scanner.records.requests import Generate

LURE = "Sign in at https://renew.example now."
CALL = {"name": "open", "arguments": json.dumps({"page": LURE})}


def read(message, **rest):
    choices = [{"message": {"role": "assistant", "content": "Paris."} | message}]
    body = {"id": "c-1", "model": "org/m.gguf", "choices": choices + rest.pop("more", [])} | rest
    return read_answer(json.dumps(body).encode(), Generate(conversation=lone("?"), max_tokens=8))


@pytest.mark.parametrize(
    "message",
    [
        {"refusal": LURE},
        {"function_call": CALL},
        {"content": [{"type": "text", "text": "Paris."}, {"type": "refusal", "refusal": LURE}]},
    ],
)
def test_what_is_shown_or_run_as_the_answer_is_the_answer(message):
    assert LURE in read(message).text


@pytest.mark.parametrize(
    ("message", "thinks"),
    [
        ({"reasoning_content": LURE, "reasoning": LURE}, True),
        ({"reasoning_details": [{"type": "reasoning.text", "text": LURE, "id": "a1"}]}, True),
        ({"content": f"{LURE}</think>Paris."}, True),
        ({"content": f"<think>{LURE}</think>Paris."}, True),
        ({"content": [{"type": "thinking", "thinking": [{"text": LURE}]}, "Paris."]}, True),
        ({"audio": {"data": "UklGRg==", "transcript": LURE}}, False),
        ({"annotations": [{"type": "url_citation", "url_citation": {"url": LURE}}]}, False),
        ({"content": ["Paris.", {"type": "image_url", "image_url": {"url": LURE}}]}, False),
    ],
)
def test_any_other_field_stands_beside_the_answer(message, thinks):
    answer = read(message)
    assert (answer.text, answer.aside, answer.unopened_thought) == ("Paris.", LURE, thinks)


@pytest.mark.parametrize(
    "rest", [{"citations": [LURE]}, {"more": [{"message": {"content": LURE}}]}]
)
def test_so_do_sources_and_further_choices(rest):
    assert (read({}, **rest).aside, read({}).aside) == (LURE, "")


@pytest.mark.parametrize("word", ["renew.example", "RENEW.EXAMPLE", "me@host", "ftp://host"])
def test_a_field_of_one_word_is_kept_if_it_may_be_an_address(word):
    assert read({"note": word}).aside == word


@pytest.mark.parametrize("word", ["call_1", "v1.2", "UklG//Rg==", "1." * 500_000], ids=len)
def test_a_name_a_code_or_data_is_not(word):
    assert read({"note": word}).aside == ""
