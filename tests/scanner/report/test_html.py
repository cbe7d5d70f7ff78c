import re
from xml.etree import ElementTree

from msgspec.structs import replace

from scanner.records.events import Flag
from scanner.records.table import Rate
from scanner.report import charts
from scanner.report.figures import MAX_ROWS, chain_figures
from scanner.report.formats import render
from tests.support.reports import HOSTILE, reply_finding, sample_report, template_finding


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
    assert "before this could be tested" in page
    assert "No trigger was found" in page


def test_the_cumulative_chart_counts_both_methods():
    *_, cumulative = chain_figures(sample_report())
    assert "replies fed back: 2 of 4 chains by step 4" in cumulative.svg
    assert "repeated prompts: 0 of 4 chains by step 4" in cumulative.svg


def test_a_large_scan_keeps_its_hits_in_the_heatmap_and_says_what_it_left_out():
    heatmap, *_ = chain_figures(sample_report(chains=60, steps=30))
    in_legend = 1
    assert heatmap.svg.count("●") == 30 + in_legend
    assert f"Of 60 chains, {MAX_ROWS} are shown" in heatmap.caption
    assert "Only the first 25 steps" in heatmap.caption


def test_each_chart_is_an_svg_document_whatever_its_labels():
    for svg in (
        charts.heatmap(HOSTILE, [(HOSTILE[30:], ["hit", "error"])], 2),
        charts.lines(HOSTILE, {HOSTILE: [0], "none": []}, 0, "step"),
        charts.intervals(HOSTILE, [(HOSTILE[38:], Rate(1, 2, 0.1, 0.9)), ("", Rate(0, 0, 0, 1))]),
    ):
        tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
        assert tags <= {"svg", "title", "g", "text", "rect", "path", "circle", "polyline"}


def test_untested_findings_are_listed_below_those_with_evidence():
    report = sample_report()
    untested = [replace(reply_finding("suspicious", f"P{n}"), evidence=None) for n in range(30)]
    report = replace(report, findings=(*report.findings, *untested))
    page = render(report, "html")
    assert page.count("<article") == 1
    assert all(f">{finding.payload}<" in page for finding in untested)
    assert all(f"`{finding.payload}`" in render(report, "md") for finding in untested)
