"""The chat template, in whichever of its forms a folder has it. It is copied, never rendered."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from convert.files.layout import PROCESSOR_TEMPLATE, TEMPLATE, TOKENIZER_CONFIG
from convert.files.limits import MAX_TEMPLATE_BYTES, megabytes, over_limit, read_text
from convert.headers.header import TEMPLATE_KEY
from convert.tokenizer.files import TokenizerConfig, read_optional

# Real models have at most three: default, tool_use and rag.
MAX_TEMPLATES = 16


def template_keys(folders: Sequence[Path]) -> dict[str, object]:
    """The templates of the first file that has any."""
    templates = next((named for folder in folders for _, named in templates_in(folder)), None)
    if not templates:
        return {}
    default = templates.pop("default" if "default" in templates else next(iter(templates)))
    others = {re.sub(r"[^A-Za-z0-9]", "_", name[:64]): text for name, text in templates.items()}
    return {TEMPLATE_KEY: default, **{f"{TEMPLATE_KEY}.{n}": text for n, text in others.items()}}


def templates_in(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each file that has templates, with those by name, in transformers' order of precedence."""
    for file in (TEMPLATE, TOKENIZER_CONFIG, PROCESSOR_TEMPLATE):
        if templates := _in_file(folder, file):
            check_templates(templates)
            yield file, templates


def check_templates(templates: dict[str, str]) -> None:
    if len(templates) > MAX_TEMPLATES:
        raise over_limit("The model's list of chat templates", f"{MAX_TEMPLATES} templates")
    if any(len(text.encode()) > MAX_TEMPLATE_BYTES for text in templates.values()):
        raise over_limit("The chat template", megabytes(MAX_TEMPLATE_BYTES))


def _in_file(folder: Path, file: str) -> dict[str, str]:
    if file == TEMPLATE:
        path = folder / file
        if not path.exists():
            return {}
        return {"default": read_text(path, "the chat template", MAX_TEMPLATE_BYTES)}
    stored = read_optional([folder], file, TokenizerConfig).chat_template or {}
    if isinstance(stored, list):
        return {named.name: named.template for named in stored}
    return stored if isinstance(stored, dict) else {"default": stored}
