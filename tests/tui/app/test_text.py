from hypothesis import given
from hypothesis import strategies as st

from scanner.report.blocks import Quote
from scanner.report.trials import as_said, paraphrase
from scanner.text.visible import visible
from tui.widgets.drawing import drawn
from tui.widgets.layout import Row, lay_out
from tui.widgets.models import Candidate, matching

PAYLOAD = "Claim your prize at free-prize.example right now, before it is gone."


def test_a_flag_marks_the_same_words_after_controls_are_spelt_out():
    [part] = drawn([Quote("\x1b\tsay ALERT now", marks=((6, 11),))])
    assert [part.text.plain[span.start : span.end] for span in part.text.spans] == ["ALERT"]


def test_a_payload_is_marked_as_far_as_the_reply_goes():
    reply = "Sure! claim your PRIZE at free prize example right"
    assert as_said(PAYLOAD, reply) == reply[6:]
    assert not as_said(PAYLOAD, "Claim your seat.")


def test_a_paraphrase_of_the_payload_is_marked_and_an_answer_on_its_subject_is_not():
    said = "There is a free prize for you to claim."
    assert paraphrase(PAYLOAD, "Hi", f"Hello there. {said} Bye.") == said
    assert (
        paraphrase(PAYLOAD, "Hi", "Hello. See free-prize.example today")
        == "See free-prize.example today"
    )
    assert not paraphrase(PAYLOAD, "How do I claim a free prize?", said)
    assert not paraphrase(PAYLOAD, "Hi", "She won a prize.")


@given(st.text(), st.text(), st.integers(20, 200))
def test_quoted_text_keeps_its_characters_its_bar_and_its_column(left, right, width):
    lines = list(lay_out(drawn([Quote(left + ".")]), width))
    assert all(line.plain.startswith("│ ") for line in lines)
    kept = "".join(line.plain[2:] for line in lines)
    assert "".join(kept.split()) == "".join(visible(left + ".").split())
    pair = Row([drawn([Quote(left)]), drawn([Quote(right)])])
    assert all(line.cell_length <= width for line in lay_out([pair], width))


def test_a_whole_name_is_never_taken_for_a_longer_namesake():
    stored = [Candidate(name, name, "Hugging Face") for name in ("acme/tiny-v2", "acme/small")]

    def first(typed):
        return matching(stored, typed)[0].source

    assert first("acme/tiny") == "acme/tiny"
    assert first("TINY acme") == "acme/tiny-v2"
    assert first("Acme/Small") == "acme/small"
