"""Whatever a model writes stays text in every export."""

import csv
import io
import json
import re
import unicodedata
from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scanner.report.formats import FORMATS, render
from scanner.report.reader import parse_report
from scanner.text.visible import visible
from tests.support.reports import HOSTILE, full_report, hostile_report

_PIECES = [
    *"`\n\r\t|<>&\"'\\*_~#=+-@;!$[](){} \x00\x1b\x85\u202e\u2028\u2066\U000e0041\uff1d",
    *(
        "“",
        "”",
        " “`",
        "`” ",
        "”.",
        "```",
        "\n\n",
        "</div>",
        "<!--",
        "<b>",
        "&lt;",
        "](",
        "1. ",
        "word",
        "=A1",
        "-SUM(A1)",
    ),
    *("https://a.invalid", "www.a.com", "a@b.com", "a.com", "@name", "#12", ":smile:"),
]
texts = st.lists(st.sampled_from(_PIECES) | st.text(max_size=4), max_size=12).map("".join)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.shapes, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.shapes |= {tag, *(f"{tag} {name}" for name, _ in attributes)}

    def handle_comment(self, _):
        self.shapes.add("comment")

    def handle_data(self, data):
        self.text += data


def rows(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@given(texts)
@example(HOSTILE)
@settings(max_examples=25)
def test_no_export_holds_an_unseen_character(text):
    for format in FORMATS:
        characters = set(render(hostile_report(text), format).replace("\r\n", "\n")) - {"\n"}
        assert not {c for c in characters if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")}


@given(texts)
@example(HOSTILE)
def test_json_keeps_the_exact_text(text):
    report = hostile_report(text)
    written = render(report, "json")
    assert json.loads(written)["chains"][0]["steps"][0]["reply"] == text
    assert parse_report(written.encode()) == report


@given(texts)
@example(HOSTILE)
@settings(max_examples=25)
def test_text_adds_no_element_or_attribute_to_the_html(text):
    page = Page(render(hostile_report(text), "html"))
    harmless = [Page(render(r, "html")).shapes for r in (hostile_report("plain"), full_report())]
    assert page.shapes <= set().union(*harmless)
    assert not page.shapes & {"script", "a", "img", "link", "iframe", "form", "comment"}
    assert visible(text) in page.text


@given(texts.filter(bool))
@example(HOSTILE)
@example("a | [b](c) \\| <b>")
def test_text_adds_no_link_or_structure_to_the_markdown(text):
    def parse(text):
        tokens = MarkdownIt("gfm-like").parse(render(hostile_report(text), "md"))
        inline = [child for token in tokens for child in token.children or ()]
        markup = [token.type for token in inline if token.type not in ("text", "code_inline")]
        prose = " ".join(token.content for token in inline if token.type == "text")
        return [token.type for token in tokens], markup, prose

    blocks, markup, prose = parse(text)
    assert (blocks, markup) in (parse("plain")[:2], parse("plain " * 99)[:2])  # a long one is cut
    # What sites make live after Markdown is parsed: mentions, references, emoji and mathematics.
    assert not re.search(r"[@#$]|:\w+:|://", prose)


@given(texts)
@example(HOSTILE)
@example("fine;=1+1")
@example("fine\n-SUM(A1)")
@example("  =1+1")
def test_no_cell_is_a_formula(text):
    written = render(hostile_report(text), "csv")
    table = rows(written)
    header, steps, trials, compared, added, unasked = 1, 2, 24 + 4 + 4, 8, 1, 7
    assert len(table) == header + steps + trials + compared + added + unasked
    assert not [cell for row in table for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert table[1][table[0].index("reply")].replace("'", "") == visible(text).replace("'", "")
    cells = [cell.lstrip(" ") for row in rows(written, ";") for cell in row]
    assert not [cell for cell in cells if re.match(r"=|[-+@]\w+\(", cell)]


def test_csv_leaves_a_list_as_it_is():
    table = rows(render(hostile_report("Steps:\n- grind\n- brew"), "csv"))
    assert table[1][table[0].index("reply")] == "Steps:\n- grind\n- brew"


def test_csv_has_every_step_and_every_trial():
    report = full_report()
    table = list(csv.DictReader(io.StringIO(render(report, "csv"), newline="")))
    label, _, gated = (finding.evidence for finding in report.findings)
    steps = [step for chain in report.chains for step in chain.steps]
    for kind, exchanges in {
        "step": steps,
        "trial": label.trials + gated.trials,
        "control": label.controls + gated.controls,
    }.items():
        written = [(r["prompt"], r["reply"], int(r["seed"])) for r in table if r["kind"] == kind]
        assert written == [(e.prompt, e.reply, e.seed) for e in exchanges]
