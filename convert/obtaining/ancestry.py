"""The base that a model names for itself. The suspect wrote that, so only a hub id is followed."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from convert.errors import UserError
from convert.files.layout import CARD
from convert.files.limits import MAX_CARD_BYTES, read_text
from convert.headers.header import read_layout
from convert.model import Files
from convert.sources import paths

_HUB_ID = re.compile(r"(?:https://huggingface\.co/)?(\w[\w.-]{0,95}/\w[\w.-]{0,95})/?", re.ASCII)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)\n---", re.DOTALL)
_KEYS = re.compile(
    r"general\.(base_model\.\d+\.repo_url|source\.(repo_url|huggingface\.repository))"
)
_MOST = 1000  # the largest merges name some dozens


def named_bases(model: Files) -> list[str]:
    """The card's first: it names what was converted, where a GGUF's keys may name its parent."""
    folder = Path(model.folder) if model.folder else Path(model.gguf[0]).parent
    keys = read_layout(Path(model.gguf[0]))[0] if model.gguf else {}
    named = (*_in_card(folder / CARD), *(keys[key] for key in sorted(keys) if _KEYS.fullmatch(key)))
    ids = (_HUB_ID.fullmatch(name.strip()) for name in named if isinstance(name, str))
    own = re.split("[@:]", model.name)[0].casefold()
    others = dict.fromkeys(each[1] for each in ids if each and each[1].casefold() != own)
    return [name for name in others if not paths.existing(name)][:_MOST]


def repo_of(name: str) -> str | None:
    """The hub id in a model's name, without its commit."""
    found = _HUB_ID.fullmatch(name.partition("@")[0])
    return found[1] if found and not paths.existing(name) else None


def base_keys(gguf: Path, repo: str) -> dict[str, str]:
    """Those with which llama.cpp's converter names a base. None if the file names one already."""
    if any(key.startswith("general.base_model.") for key in read_layout(gguf)[0]):
        return {}
    return {"general.base_model.0.repo_url": f"https://huggingface.co/{repo}"}


def _in_card(path: Path) -> Iterator[object]:
    """Every value is read as text."""
    with contextlib.suppress(UserError, yaml.YAMLError, RecursionError, ValueError):
        front = _FRONT_MATTER.match(read_text(path, "the model's card", MAX_CARD_BYTES))
        data = yaml.load(front[1], yaml.BaseLoader) if front else None
        named = data.get("base_model") if isinstance(data, dict) else None
        yield from named if isinstance(named, list) else [named]
