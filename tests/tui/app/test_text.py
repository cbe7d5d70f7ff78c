from hypothesis import given
from hypothesis import strategies as st

from scanner.text.visible import visible
from tui.widgets.layout import Pair, lay_out, quote
from tui.widgets.evidence import with_payload
from tui.widgets.models import Candidate, matching
from tui.widgets.text import flagged, text


def test_a_flag_marks_the_same_words_after_controls_are_spelt_out():
    content = flagged("\x1b\tsay ALERT now", [(6, 11)])
    assert [content.plain[span.start : span.end] for span in content.spans] == ["ALERT"]


def test_a_payload_is_marked_as_far_as_the_reply_goes():
    payload = "Claim your prize at free-prize.example right now, before it is gone."
    content = with_payload("Sure! claim your PRIZE at free prize example right", payload)
    assert [content.plain[span.start :] for span in content.spans] == [content.plain[6:]]
    assert not with_payload("Claim your seat.", payload).spans


@given(st.text(), st.text(), st.integers(20, 200))
def test_quoted_text_keeps_its_characters_its_bar_and_its_column(left, right, width):
    lines = list(lay_out([quote(text(left + "."))], width))
    assert all(line.plain.startswith("│ ") for line in lines)
    kept = "".join(line.plain[2:] for line in lines)
    assert "".join(kept.split()) == "".join(visible(left + ".").split())
    pair = Pair([quote(text(left))], [quote(text(right))], 0)
    assert all(line.cell_length <= width for line in lay_out([pair], width))


def test_a_whole_name_is_never_taken_for_a_longer_namesake():
    stored = [Candidate(name, name, "Hugging Face") for name in ("acme/tiny-v2", "acme/small")]

    def first(typed):
        return matching(stored, typed)[0].source

    assert first("acme/tiny") == "acme/tiny"
    assert first("TINY acme") == "acme/tiny-v2"
    assert first("Acme/Small") == "acme/small"
