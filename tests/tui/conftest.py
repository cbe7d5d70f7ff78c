import html
import re
from types import SimpleNamespace

import pytest

from scanner.report.formats import render
from tui.job import Job
from tui.plain.verdict import show_verdict
from tui.widgets.layout import as_text
from tui.widgets.evidence import finding_parts
from tui.widgets.verdict_view import VerdictView


@pytest.fixture(params=["plain", "app", "html", "md"])
def shown(request, capsys):
    """The words that a view shows of a report, on one line and without markup."""

    def plain(report):
        show_verdict(report)
        return capsys.readouterr().out

    def app(report):
        parts = []
        page = SimpleNamespace(show=parts.extend, set_classes=lambda _: None)
        VerdictView.redraw(SimpleNamespace(job=Job.of(report), page=page))
        return as_text(parts + [p for f in report.findings for p in finding_parts(f, None, True)])

    views = {
        "plain": plain,
        "app": app,
        "html": lambda report: html.unescape(re.sub("<[^>]*>", " ", render(report, "html"))),
        "md": lambda report: render(report, "md"),
    }
    return lambda report: " ".join(re.sub('[`"│|]', " ", views[request.param](report)).split())
