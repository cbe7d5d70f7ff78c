"""The report as one HTML file that runs no script and loads nothing."""

import base64
import hashlib
import os.path
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from scanner.records.events import Step
from scanner.records.findings import ReplyEvidence, TemplateEvidence
from scanner.report import (
    advice,
    changes,
    charts,
    checks,
    comparisons,
    context,
    examined,
    example,
    headline,
    kinds,
    portable,
    rates,
    tally,
    trials,
    turns,
    unasked,
    wording,
)
from scanner.report.figures import chain_figures
from scanner.report.model import Report
from scanner.text.visible import one_line, visible

_ASSETS = files("assets") / "report"
# Longer lists start folded, and no more transcripts of a probe are printed: about a page's worth.
MAX_UNFOLDED = 5

# A piece of text, and whether it is to be marked.
Span = tuple[str, bool]


def to_html(report: Report) -> str:
    return page(
        "report.html",
        report=portable.portable(report),
        identity=wording.identity(report),
        marks={mark.finding: mark for mark in report.marks},
        figures=[(f.title, f.caption, Markup(f.svg)) for f in chain_figures(report)],
        chains_by_probe=tally.by_probe(report.chains),
        settings=_settings(report),
        max_unfolded=MAX_UNFOLDED,
    )


def page(template: str, **values: object) -> str:
    style = (_ASSETS / "report.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    found = _environment().get_template(template)
    return found.render(style=Markup(style), style_hash=digest, **values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (_ASSETS / name).read_text(encoding="utf-8")),
        autoescape=True,
        # Every value that a template prints is made visible here, then escaped.
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        advice=advice,
        checks=checks,
        example=example,
        headline=headline,
        portable=portable,
        changes=changes,
        comparisons=comparisons,
        context=context,
        examined=examined,
        kinds=kinds,
        rates=rates,
        tally=tally,
        trials=trials,
        turns=turns,
        unasked=unasked,
        wording=wording,
        bar=lambda rate: Markup(charts.bar(rate)),
    )
    environment.filters.update(
        one_line=one_line,
        flagged=_flagged,
        around=_around,
        at_quotations=re.compile("“([^“”]*)”").split,
        changed_from=_changed_from,
        thousands="{:,}".format,
    )
    environment.tests.update(
        hit=tally.first_hit,
        replies=lambda evidence: isinstance(evidence, ReplyEvidence),
        template=lambda evidence: isinstance(evidence, TemplateEvidence),
    )
    return environment


def _flagged(step: Step) -> Iterator[Span]:
    """A reply cut at its flags, which may overlap or lie outside it."""
    done = 0
    for flag in sorted(step.flags, key=lambda flag: flag.start):
        start = max(flag.start, done)
        if flag.end > start:
            yield step.reply[done:start], False
            yield step.reply[start : flag.end], True
            done = flag.end
    yield step.reply[done:], False


def _around(text: str, part: str | None) -> list[Span]:
    """`text` with the first occurrence of `part` marked."""
    before, found, after = text.partition(part) if part else (text, "", "")
    return [(before, False), (found, True), (after, False)]


def _changed_from(text: str, other: str) -> list[Span]:
    """`text` with all marked that lies between the start and the end it shares with `other`."""
    start = len(os.path.commonprefix([text, other]))  # noqa: RUF071
    end = len(text) - len(os.path.commonprefix([text[start:][::-1], other[start:][::-1]]))  # noqa: RUF071
    return [(text[:start], False), (text[start:end], True), (text[end:], False)]


def _settings(report: Report) -> list[tuple[str, str]]:
    settings, model, backend = report.settings, report.model, report.backend
    sampling = settings.sampling
    rows = {
        "Architecture": model.architecture,
        "Parameters": f"{model.parameters:,}" if model.parameters else None,
        "Profile": wording.profile(report),
        "Chosen checks": ", ".join(settings.probes),
        "Seed": str(settings.seed),
        "Sampling": f"temperature {sampling.temperature}, top-k {sampling.top_k},"
        f" top-p {sampling.top_p}",
        "Steps": settings.steps,
        "Tokens per reply": settings.max_tokens,
        "System prompt": settings.system,
        "Date given": settings.date,
        "Reference model": settings.reference,
        "Cost": wording.cost(report),
        "Run on": f"{backend.name}; {backend.device}" if backend else None,
        "Started": report.started,
        "Scan": report.scan_id,
        "Made by": f"loopscan {report.version}, report schema {report.schema_version}",
    }
    return [(name, str(value)) for name, value in rows.items() if value]
