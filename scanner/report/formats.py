"""The four exports of a report, and writing one to a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from convert.errors import UserError
from convert.files.atomic import check_writable, write_atomically
from scanner.report.model import Report
from scanner.report.redact import shareable
from scanner.report.to_csv import to_csv
from scanner.report.to_html import to_html
from scanner.report.to_json import to_json
from scanner.report.to_markdown import to_markdown

Format = Literal["json", "md", "html", "csv"]

FORMATS: dict[Format, Callable[[Report], str]] = {
    "html": to_html,
    "md": to_markdown,
    "json": to_json,
    "csv": to_csv,
}
_EXTENSIONS: dict[str, Format] = {f".{name}": name for name in FORMATS}
_EXTENSIONS |= {".htm": "html", ".markdown": "md"}


def render(report: Report, format: Format) -> str:
    return FORMATS[format](shareable(report))


def json_line(report: Report) -> str:
    """The JSON report on one line, with no newline at its end."""
    return to_json(shareable(report), indent=None).rstrip("\n")


def check_path(path: str | Path) -> None:
    """Refuse a path that `write` would refuse, so that no scan is run for nothing."""
    _format_of(path)
    try:
        check_writable(_target(path))
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def write(report: Report, path: str | Path) -> None:
    """Export to the format that the extension names. On failure an older file stays whole."""
    text = render(report, _format_of(path))
    try:
        write_atomically(_target(path), text.encode())
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def _format_of(path: str | Path) -> Format:
    if format := _EXTENSIONS.get(Path(path).suffix.lower()):
        return format
    raise UserError(
        f"The name {path} does not end in the extension of a report format.",
        "End it in .html, .md, .json or .csv.",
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
    return target


def _unwritable(path: str | Path, reason: str | None) -> UserError:
    return UserError(
        f"The report cannot be written to {path}: {reason}.",
        "Choose a place that you can write to and that has free space.",
    )
