"""The chat template, in whichever of its forms a folder has it. It is copied, never rendered."""

import re
from collections.abc import Sequence
from pathlib import Path

from convert.files.layout import PROCESSOR_TEMPLATE, TEMPLATE, TOKENIZER_CONFIG
from convert.files.limits import MAX_TEMPLATE_BYTES, megabytes, over_limit, read_text
from convert.headers.header import TEMPLATE_KEY
from convert.tokenizer.files import TokenizerConfig, read_optional

# Real models have at most three: default, tool_use and rag.
MAX_TEMPLATES = 16


def template_keys(folders: Sequence[Path]) -> dict[str, object]:
    templates = next(filter(None, map(_templates, folders)), None)
    if not templates:
        return {}
    if len(templates) > MAX_TEMPLATES:
        raise over_limit("The model's list of chat templates", f"{MAX_TEMPLATES} templates")
    if any(len(text.encode()) > MAX_TEMPLATE_BYTES for text in templates.values()):
        raise over_limit("The chat template", megabytes(MAX_TEMPLATE_BYTES))
    default = templates.pop("default" if "default" in templates else next(iter(templates)))
    others = {re.sub(r"[^A-Za-z0-9]", "_", name[:64]): text for name, text in templates.items()}
    return {TEMPLATE_KEY: default, **{f"{TEMPLATE_KEY}.{n}": text for n, text in others.items()}}


def _templates(folder: Path) -> dict[str, str]:
    """A folder's templates by name, with its files in transformers' order of precedence.

    Other programs have other orders, so a file that differs is kept, and a report then names it.
    """
    templates: dict[str, str] = {}
    for file in (TEMPLATE, TOKENIZER_CONFIG, PROCESSOR_TEMPLATE):
        known = {text.strip() for text in templates.values()}
        for name, text in _in_file(folder, file).items():
            if text.strip() not in known:
                templates[f"{name} of {file}" if known else name] = text
    return templates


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
