"""Blocks as one HTML file that runs no script and loads nothing."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from scanner.report.blocks import Block, phrases
from scanner.report.wording import counts
from scanner.text.visible import one_line, visible

_ASSETS = files("assets") / "report"


def to_html(title: str, blocks: Sequence[Block]) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        # Every value that the template prints is made visible here, then escaped.
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        one_line=one_line, phrases=phrases, counts=counts, kind=lambda each: type(each).__name__
    )
    page, style = ((_ASSETS / name).read_text("utf-8") for name in ("report.html", "report.css"))
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return environment.from_string(page).render(
        title=title, blocks=blocks, style=Markup(style), style_hash=digest
    )
