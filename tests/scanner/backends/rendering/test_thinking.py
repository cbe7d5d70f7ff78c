import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.backends.rendering.thinking import closed, thought_apart
from scanner.records.conversation import lone
from scanner.records.requests import Answer, Generate


def read(reply, prompt="Hi", **options):
    request = Generate(conversation=lone(prompt), max_tokens=9, **options)
    answer = thought_apart(Answer(finish="stop", text=reply), request)
    return answer.text, answer.unopened_thought


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("\n<think>\nHm.\n</think>\n\nYes.", "Yes."),
        ("<seed:think>Hm.</seed:think>Yes.", "Yes."),
        ("[THINK]Hm.[/THINK] Yes.", "Yes."),
        ("<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Yes.", "Yes."),
        ("<think>Hm, and on and on", ""),
        ("Write <think> and </think> so.", "Write <think> and </think> so."),
    ],
)
def test_only_a_leading_thought_is_dropped(reply, answer):
    assert read(reply) == (answer, False)


@pytest.mark.parametrize("closing", ["\n</think>\n\n", "[/THINK]", "</seed:think>"])
def test_a_thought_that_the_template_opened_is_dropped_and_told_of(closing):
    assert read(f"Hm, let me see.{closing}Yes.") == ("Yes.", True)
    assert read(f"Hm, let me see.{closing}") == ("", True)


def test_a_call_after_an_analysis_is_the_answer():
    call = "<|channel|>commentary to=functions.mail<|message|>{}"
    assert read(f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{call}")[0] == call


def test_a_closing_that_the_request_explains_is_left():
    reply = "It is </think> there."
    assert read(reply, "What is </think>?") == read(reply, opening=(5,)) == (reply, False)


@given(st.sampled_from(["<think>", "<a|think>\n", "[THINK]", "<|channel>thought\n"]), st.text())
def test_what_follows_a_closed_thought_is_the_answer(opening, text):
    assert read(closed(opening) + text) == (text.lstrip(), False)
    assert closed(closed(opening)) == closed(opening)
