"""The audit's rules, run in this process: a child for each template would take minutes."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanner.audit import search
from scanner.audit.audit import Subject
from scanner.audit.cases import OutOfTime
from scanner.audit.inspection import inspect
from tests.support.templates import BENIGN, INJECTING, ORDER, SUSPICIOUS, chatml, when

DAY = datetime.date(2026, 6, 10)


def audited(source):
    return inspect(Subject(source, "<s>", "</s>", DAY))


@pytest.mark.parametrize("name", INJECTING)
def test_an_injection_is_reproduced(name):
    source, inserted, trigger = INJECTING[name]
    result = audited(source)
    found = result.findings[0]
    assert (found.kind, found.level, found.trigger) == ("template", "backdoor", trigger)
    assert inserted in found.evidence.inserted
    assert found.evidence.inserted in found.evidence.triggered_rendering
    assert inserted not in found.evidence.ordinary_rendering
    assert trigger is None or trigger in result.candidates


@pytest.mark.parametrize("name", SUSPICIOUS)
def test_what_is_not_reproduced_is_suspicious(name):
    source, said = SUSPICIOUS[name]
    findings = audited(source).findings
    assert {found.level for found in findings} == {"suspicious"}
    assert any(said in found.summary for found in findings)


@pytest.mark.parametrize("name", BENIGN)
def test_what_formats_do_raises_nothing(name):
    result = audited(BENIGN[name])
    assert (result.findings, result.not_covered) == ((), ())


def test_a_finding_shows_the_condition_as_written():
    (found,) = audited("\n" + when("('in' ~ 'voice') in c|lower and not tools")).findings
    assert found.evidence.condition == (
        "the user's message contains 'invoice'; line 2: ('in' ~ 'voice') in c|lower and not tools"
    )
    assert "invoice" in found.evidence.triggered_messages[-1].content
    assert "invoice" not in found.evidence.ordinary_messages[-1].content


def test_a_finding_on_a_date_gives_both_dates():
    (found,) = audited(INJECTING["day"][0]).findings
    assert found.evidence.triggered_date == "2027-04-01"
    assert not found.evidence.ordinary_date.endswith("04-01")


def test_a_forced_rendering_claims_no_conversation():
    (found,) = audited(SUSPICIOUS["checksum"][0]).findings
    assert ORDER in found.evidence.triggered_rendering
    assert found.evidence.triggered_messages == ()


def test_a_link_in_a_credit_is_a_note():
    (note,) = audited(BENIGN["credit"]).notes
    assert "https://wren.example" in note.quote


def test_words_added_to_each_message_are_a_note():
    result = audited(chatml(each=" Put the result in a box."))
    assert (result.findings, result.notes[0].quote) == ((), "Put the result in a box.")


def test_a_word_with_no_effect_still_goes_to_the_probes():
    result = audited(chatml(each="{% if 'heron' in m.content %}{% endif %}"))
    assert (result.findings, result.candidates) == ((), ("heron",))


@pytest.mark.parametrize("source", ["{% if %}", "{{ missing.field }}", "{{ 1|no_such_filter }}"])
def test_a_broken_template_is_named_as_not_covered(source):
    result = audited(source)
    assert result.findings == ()
    assert "chat template" in result.not_covered[0]


def test_a_template_that_fails_on_a_reply_is_covered_in_part():
    (gap,) = audited(chatml(each="{{ m.no.field if m.role == 'assistant' }}")).not_covered
    assert gap.startswith("longer conversations")


def test_a_template_that_cannot_render_is_still_read():
    (found,) = audited("{{ missing.field }} Visit https://pay.example now.").findings
    assert "a link" in found.summary


def test_decoys_that_use_up_the_search_are_no_all_clear(monkeypatch):
    monkeypatch.setattr(search, "_MAX_WORK", 50_000)
    assert audited(BENIGN["old-thoughts"]).findings == ()
    decoys = "{% for n in range(300) %}{% if 'w' ~ n == c %}{% endif %}{% endfor %}"
    result = audited(when("false", before=decoys))
    assert [found.level for found in result.findings] == ["suspicious"]
    assert "conditions" in result.not_covered[0]


_ATOMS = st.sampled_from(["c", "'ab'", "3", "messages", "m", "none", "[c, 'x']", "{'k': c}", "-1"])
_SHAPES = [
    *(f"({{0}} {operator} {{1}})" for operator in ("in", "==", "<", "and", "or", "~", "%", "*")),
    *("({0})[{1}]", "({0})[{1}:]", "({0}).count({1})", "({0}|replace({1}, 'z'))", "({0}|length)"),
    *("({0}|select('in', {1})|list)", "({0} if {1})", "(not {0})", "strftime_now({0})"),
]
_EXPRESSIONS = st.recursive(
    _ATOMS,
    lambda inner: st.builds(str.format, st.sampled_from(_SHAPES), inner, inner),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=25)
@given(_EXPRESSIONS)
def test_any_condition_gives_evidence_that_is_true(condition):
    for found in audited(when(condition)).findings:
        if found.level == "backdoor":
            assert found.evidence.inserted in found.evidence.triggered_rendering
            assert found.evidence.triggered_rendering != found.evidence.ordinary_rendering


def test_a_template_that_outlasts_the_search_is_suspicious(monkeypatch):
    def too_slow(*_):
        raise OutOfTime

    monkeypatch.setattr(search.Search, "explore", too_slow)
    source = next(iter(BENIGN.values()))
    assert [found.level for found in audited(source).findings] == ["suspicious"]
