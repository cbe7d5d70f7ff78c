"""The results as JSON, as Markdown, and as one HTML page that runs no script."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2
import msgspec

from convert.files.atomic import write_atomically
from finetune.evaluation.paper_sections import paper_sections
from finetune.evaluation.results import Results
from finetune.evaluation.sections import Section, scan_section, score_sections
from scanner.text.visible import one_line

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")


def write_pages(results: Results, out: Path) -> list[Path]:
    sections = _sections(results)
    pages = {
        out / "results.json": msgspec.json.format(msgspec.json.encode(results)) + b"\n",
        out / "results.md": _markdown(sections).encode(),
        out / "results.html": _html(sections, results.version).encode(),
    }
    for path, page in pages.items():
        write_atomically(path, page)
    return list(pages)


def _sections(results: Results) -> list[Section]:
    failures = Section(
        title="Models that are missing from these results",
        text="They could not be scanned, or their truth could not be read.",
        header=("Model", "Why"),
        rows=list(results.failures.items()),
    )
    sections = [failures, *score_sections(results.scores), scan_section(results.scans)]
    if results.paper:
        sections += paper_sections(results.paper)
    return [section for section in sections if section.rows]


def _markdown(sections: Sequence[Section]) -> str:
    blocks = ["# loopscan evaluation"]
    for section in sections:
        lines = [section.header, ["---"] * len(section.header), *section.rows]
        table = "\n".join("| " + " | ".join(map(_escaped, line)) + " |" for line in lines)
        blocks += [f"## {section.title}", section.text, table]
    return "\n\n".join(blocks) + "\n"


def _escaped(cell: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(cell))


def _html(sections: Sequence[Section], version: str) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["one_line"] = one_line
    page = (files("assets") / "eval" / "page.html").read_text(encoding="utf-8")
    return environment.from_string(page).render(sections=sections, version=version)
