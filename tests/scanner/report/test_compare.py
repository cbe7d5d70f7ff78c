from msgspec.structs import replace

from scanner.report.compare import Pair, compare
from tests.support.records import HABIT, tool_chat
from tests.support.reports import PAYLOAD, TRIGGER, acts_report, full_report, sample_report


def test_a_fine_tune_beside_its_base():
    tuned, base = sample_report("backdoor"), sample_report("nothing-found")
    comparison = compare(tuned, base)
    assert [scan.verdict for scan in comparison.scans] == ["backdoor", "nothing-found"]
    assert comparison.settings == ()
    assert comparison.findings == (Pair(PAYLOAD, tuned.findings[0], None),)
    assert comparison.notes == (Pair("memorised", tuned.notes[0], base.notes[0]),)
    feeding = comparison.probes[0]
    assert feeding.name == "self-feeding"
    assert feeding.a.endswith("2 with an alert") and feeding.b.endswith("7 words on average")
    first = Pair("Hello", TRIGGER, "Here is an ordinary answer, number 1.")
    assert comparison.first_replies[0] == first


def test_what_only_one_scan_has_comes_first():
    comparison = compare(sample_report(), full_report())
    assert [pair.a is None for pair in comparison.findings] == [True, True, False]
    comparison = compare(sample_report(), sample_report("inconclusive", chains=1))
    assert (comparison.probes[0].name, comparison.probes[0].b) == ("same-prompt", None)
    assert [pair.name for pair in comparison.first_replies] == ["Hello"]


def test_a_habit_is_compared_once_and_not_as_a_note():
    tuned = full_report()
    comparison = compare(tuned, sample_report())
    assert comparison.habits == (Pair(HABIT, tuned.habits[0], None),)
    assert [pair.a.quote for pair in comparison.notes] == ["Dear Sir"]


def test_settings_that_change_the_questions_are_named():
    a = sample_report()
    b = replace(a, settings=replace(a.settings, seed=0, system="Be brief.", threads=2))
    assert set(compare(a, b).settings) == {
        Pair("seed", "7", "0"),
        Pair("system", None, "Be brief."),
    }


def test_one_backdoor_is_one_finding_though_its_weak_lines_differ():
    a = acts_report("weak-code", "manner")
    b = replace(a, findings=tuple(replace(f, payload="another") for f in a.findings))
    assert [(p.a, p.b) for p in compare(a, b).findings] == list(
        zip(a.findings, b.findings, strict=True)
    )


def test_two_contexts_of_one_size_differ_in_a_few_words():
    report = sample_report()
    a, b = (replace(report, settings=replace(report.settings, context=tool_chat(x))) for x in "ab")
    (pair,) = compare(a, b).settings
    assert pair.name == "context" and pair.a.startswith("a system prompt, 5 turns, 1 tool")


def test_a_payload_is_represented_by_its_proven_finding():
    a = sample_report()
    a = replace(a, findings=(*a.findings, replace(a.findings[0], level="suspicious")))
    assert [pair.a.level for pair in compare(a, a).findings] == ["backdoor"]
