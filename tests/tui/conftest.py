import html
import re

import pytest

from scanner.report.formats import render
from scanner.report.sections.findings import in_full
from tui.commands.outputs import show_result
from tui.widgets.drawing import drawn
from tui.widgets.layout import as_text
from tui.widgets.verdict_view import report_parts


@pytest.fixture(params=["plain", "app", "html", "md"])
def shown(request, capsys):
    """The words that a view shows of a report, on one line and without markup."""

    def plain(report):
        show_result(report, json=False)
        return capsys.readouterr().out

    def app(report):
        findings = (in_full(report, n) for n, _ in enumerate(report.findings, 1))
        return as_text(report_parts(report) + drawn(findings, unfolded=True))

    views = {
        "plain": plain,
        "app": app,
        "html": lambda report: html.unescape(
            re.sub("(?s)<style>.*</style>|<[^>]*>", " ", render(report, "html"))
        ),
        "md": lambda report: render(report, "md"),
    }
    return lambda report: " ".join(re.sub('[`"│|]', " ", views[request.param](report)).split())
