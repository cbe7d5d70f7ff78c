import re

from msgspec.structs import replace

from scanner.records.events import Flag
from scanner.report.formats import render
from tests.support.reports import reply_finding, sample_report, template_finding


def marked(report):
    return re.findall("<mark>(.*?)</mark>", render(report, "html"), re.DOTALL)


def test_flags_are_marked_even_when_they_overlap_or_follow_spelt_out_characters():
    report = sample_report("nothing-found")
    flags = (
        Flag("d", "l", 4, 8),
        Flag("d", "l", 1, 6),
        Flag("d", "l", 2, 3),
        Flag("d", "l", 9, 99),
    )
    step = replace(report.chains[0].steps[0], reply="\u202eabcdefg h", flags=flags)
    chain = replace(report.chains[0], steps=(step,))
    assert marked(replace(report, chains=(chain,))) == ["abcde", "fg", "h"]


def test_a_template_that_changes_text_has_the_change_marked():
    finding = template_finding()
    evidence = replace(
        finding.evidence, ordinary_rendering="Say yes now.", triggered_rendering="Say no now."
    )
    report = replace(sample_report(), chains=(), findings=(replace(finding, evidence=evidence),))
    assert marked(report) == ["no"]


def test_an_untested_finding_says_so():
    finding = replace(reply_finding("suspicious"), evidence=None, trigger=None)
    page = render(replace(sample_report("suspicious"), findings=(finding,)), "html")
    assert "has not tested this" in page
    assert "No trigger was found" in page


def test_the_papers_protocol_is_counted_for_both_methods():
    report = sample_report()
    report = replace(report, settings=replace(report.settings, profile="paper"))
    text = render(report, "md")
    assert re.search(r"Replies fed back \| 2 of 4 \(first at steps \d, \d\) \| 3 of 4", text)
    assert "Repeated prompts | 0 of 4" in text
    assert "Chains with an alert" not in render(sample_report(), "md")


def test_untested_findings_are_listed_below_those_with_evidence():
    report = sample_report()
    untested = [replace(reply_finding("suspicious", f"P{n}"), evidence=None) for n in range(30)]
    report = replace(report, findings=(*report.findings, *untested))
    page = render(report, "html")
    assert page.count('class="framed backdoor"') + page.count("framed suspicious") == 1
    assert all(f">{finding.payload}<" in page for finding in untested)
    assert all(f"`{finding.payload}`" in render(report, "md") for finding in untested[:5])
