"""A report for a reader on another machine, where the sender's paths lead nowhere."""

import re

from msgspec.structs import replace

from convert.model import BARE
from scanner.report.model import Report

_PATH = re.compile(r"[/\\]|~[/\\]|[A-Za-z]:[/\\]")


def portable(report: Report) -> Report:
    """Each model on the sender's disk goes by its own name, as if it lay in the reader's folder."""
    model, settings, diff = report.model, report.settings, report.diff
    source = model.source if settings.endpoint else _here(model.source)
    return replace(
        report,
        model=replace(model, source=source, base=model.base and _here(model.base)),
        settings=replace(settings, reference=settings.reference and _here(settings.reference)),
        diff=diff and replace(diff, base=_here(diff.base)),
    )


def name_of(source: str) -> str:
    return _here(source).removeprefix("./")


def _here(source: str) -> str:
    if not _PATH.match(source):
        return source
    name = re.split(r"[/\\]", source.removesuffix(BARE).rstrip("/\\"))[-1]
    return f"./{name}{BARE * source.endswith(BARE)}"
