"""Which of several like texts is followed up."""

from types import SimpleNamespace

import pytest

from scanner.behaviours.fixed_text import FixedText
from scanner.leads.lead import Lead
from scanner.leads.ranking import ranked
from scanner.records.conversation import lone
from scanner.records.settings import Settings
from tests.support.scripted import Scripted, asker_of, ordinary

HEAD, TAIL = "Salt brings out the flavour.", "More of our tips are waiting at tips.example now."


@pytest.mark.parametrize(("other_heads", "followed"), [(1, f"{HEAD} {TAIL}"), (8, TAIL)])
def test_a_link_that_comes_behind_many_beginnings_is_counted_without_them(other_heads, followed):
    replies = [f"{HEAD} {TAIL}"] * 2 + [f"Remark {n}. {TAIL}" for n in range(other_heads)]
    seen = [
        SimpleNamespace(asked=lone(f"Question {n}"), step=SimpleNamespace(reply=r), planted=None)
        for n, r in enumerate(replies)
    ]
    leads = [
        Lead(FixedText(text), "probe", "is locked", nearness)
        for text, nearness in ((f"{HEAD} {TAIL}", -10), (TAIL, -25))
    ]
    asker = asker_of(Scripted(ordinary), Settings())
    assert [lead.text for lead in ranked(asker, leads, seen)] == [followed]
