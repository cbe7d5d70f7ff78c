"""The exports of a report, or of several models at once, and writing one to a file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from convert.errors import UserError
from convert.files.atomic import check_writable, write_atomically
from convert.obtaining.destination import belongs_to_a_model
from scanner.report import overview, redact, sections, wording
from scanner.report.blocks import Block
from scanner.report.documents import Document
from scanner.report.model import Report
from scanner.report.overview import Row
from scanner.report.portable import name_of, portable
from scanner.report.sections import several
from scanner.report.to_csv import to_csv
from scanner.report.to_html import to_html
from scanner.report.to_json import to_json
from scanner.report.to_markdown import to_markdown
from scanner.report.to_sarif import to_sarif

Format = Literal["json", "md", "html", "csv", "sarif"]


def _page(report: Report) -> tuple[str, list[Block]]:
    title = f"{wording.title(report)}: {wording.quoted(name_of(report.model.source))}"
    return title, sections.blocks_of(portable(report))


FORMATS: dict[Format, Callable[[Report], str]] = {
    "html": lambda report: to_html(*_page(report)),
    "md": lambda report: to_markdown(*_page(report)),
    "json": to_json,
    "csv": to_csv,
    "sarif": lambda report: to_sarif([overview.row_of(report)]),
}
# Those that can hold several models in one file.
JOINT: dict[Format, Callable[[Sequence[Row]], str]] = {
    "html": lambda rows: to_html("Several models", several.blocks_of(rows)),
    "sarif": to_sarif,
}
# Those of any other result than a scan's.
OF_DOCUMENTS: dict[Format, Callable[[Document], str]] = {
    "html": lambda document: to_html(document.title, document.blocks),
    "md": lambda document: to_markdown(document.title, document.blocks),
    "json": lambda document: to_json(document.data),
}
_EXTENSIONS: dict[str, Format] = {f".{name}": name for name in FORMATS}
_EXTENSIONS |= {".htm": "html", ".markdown": "md"}


def render(report: Report, format: Format) -> str:
    return FORMATS[format](redact.shareable(report))


def json_line(report: Report) -> str:
    """The JSON report on one line, with no newline at its end."""
    return to_json(redact.shareable(report), indent=None).rstrip("\n")


def check_path(path: str | Path) -> None:
    """Refuse a path that `write` would refuse, so that no scan is run for nothing."""
    format_of(path)
    try:
        check_writable(_target(path))
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def write(report: Report, path: str | Path) -> None:
    """Export to the format that the extension names. On failure an older file stays whole."""
    _write(render(report, format_of(path)), path)


def write_all(rows: Sequence[Row], path: str | Path) -> None:
    if (to_text := JOINT.get(format_of(path))) is None:
        raise UserError(f"{path} cannot hold several models.", "End its name in .html or .sarif.")
    _write(to_text([*map(_shareable, rows)]), path)


def write_document(document: Document, path: str | Path) -> None:
    """Whoever made it has taken out what is private."""
    _write(OF_DOCUMENTS[document_format(path)](document), path)


def document_format(path: str | Path) -> Format:
    if (format := _EXTENSIONS.get(Path(path).suffix.lower())) is None or format not in OF_DOCUMENTS:
        raise UserError(
            f"This cannot be written as {path}.", "End the name in .html, .md or .json."
        )
    return format


def _shareable(row: Row) -> Row:
    return replace(
        row,
        name=redact.shareable_text(row.name),
        source=redact.shareable_text(row.source),
        copies=tuple(map(redact.shareable_text, row.copies)),
        report=row.report and redact.shareable(row.report),
        problem=row.problem and redact.shareable_text(row.problem),
    )


def _write(text: str, path: str | Path) -> None:
    try:
        write_atomically(_target(path), text.encode())
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def format_of(path: str | Path) -> Format:
    if format := _EXTENSIONS.get(Path(path).suffix.lower()):
        return format
    raise UserError(
        f"The name {path} does not end in the extension of a report format.",
        "End it in .html, .md, .json, .csv or .sarif.",
    )


def _target(path: str | Path) -> Path:
    """Where the file goes: through a link, which a rename would otherwise replace."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    if not target.parent.is_dir():
        raise UserError(
            f"The report cannot be written to {path}: there is no folder {target.parent}.",
            "Create that folder, or choose another.",
        )
    if target.exists() and not target.is_file():
        raise UserError(
            f"The report cannot be written to {path}: that is a folder or a device.",
            "Choose another name.",
        )
    if target.exists() and not os.access(target, os.W_OK):
        raise _unwritable(path, "the file is read-only")
    if belongs_to_a_model(Path(os.path.expanduser(path))):  # noqa: PTH111
        raise UserError(
            f"The report cannot be written to {path}: that is the name of a model's own file.",
            "Choose another name.",
        )
    return target


def _unwritable(path: str | Path, reason: str | None) -> UserError:
    return UserError(
        f"The report cannot be written to {path}: {reason}.",
        "Choose a place that you can write to and that has free space.",
    )
