import pytest
from hypothesis import given
from hypothesis import strategies as st

from scanner.backends.rendering.thinking import answer_of, closed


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
    assert answer_of(reply) == answer


@given(st.sampled_from(["<think>", "<a|think>\n", "[THINK]", "<|channel>thought\n"]), st.text())
def test_what_follows_a_closed_thought_is_the_answer(opening, text):
    assert answer_of(closed(opening) + text) == text.lstrip()
    assert closed(closed(opening)) == closed(opening)
