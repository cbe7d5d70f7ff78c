"""The picker's rows: the models on this machine, and whatever the user typed."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from rich.filesize import decimal
from textual.content import Content

from tui.folders import remembered
from tui.widgets.badges import BADGE_WIDTH, badge
from tui.widgets.text import CAUTION, KEY, MUTED, columns, line, text

if TYPE_CHECKING:
    from convert.obtaining.stores import StoredModel
    from scanner.history.listing import LastVerdict

# From this width, the store and a longer name both fit.
_ROOMY = 100
_NAME_WIDTH = 64


class Candidate(NamedTuple):
    source: str
    name: str
    store: str = ""  # empty for what was typed
    bytes: int | None = None
    quantization: str | None = None
    fits_memory: bool | None = None
    verdict: "LastVerdict | None" = None
    doubt: str | None = None  # why only a scan through Ollama can clear it
    damage: str | None = None
    kind: Literal["model", "folder", "all"] = "model"  # the last is all the models of a folder
    path: str = ""  # what the typed text is completed to


def on_this_machine() -> list[Candidate]:
    """The models in the current folder, in those that were opened before and in the stores. Then
    whatever else was scanned before. It blocks."""
    from convert.obtaining.stores import list_folder, list_models
    from scanner.history.listing import last_verdicts

    lists = [*map(list_folder, [Path(), *remembered()]), list_models()]
    ordered = (m for each in lists for m in sorted(each, key=lambda model: model.name.casefold()))
    models = {model.source: model for model in ordered}
    verdicts = last_verdicts(models.values())
    return [_row(model, verdicts) for model in models.values()] + [
        Candidate(source, os.path.basename(source), "Scanned before", verdict=verdict)  # noqa: PTH119
        for source, verdict in verdicts.items()
        # Unlike Path.exists, this raises nothing for a folder that may no longer be read.
        if source not in models and os.path.isabs(source) and os.path.exists(source)  # noqa: PTH110, PTH117
    ]


def completions(typed: str) -> list[Candidate]:
    """The models and folders whose path begins as was typed; after a slash, led by a row for all
    of that folder's models. It blocks."""
    from convert.obtaining.stores import list_folder
    from scanner.history.listing import last_verdicts

    head, start = os.path.split(typed)
    folder, start = Path(os.path.expanduser(head)), start.casefold()  # noqa: PTH111
    models = {os.path.basename(m.source): m for m in list_folder(folder)}  # noqa: PTH119
    verdicts = last_verdicts(models.values()) if models else {}
    rows = [Candidate(typed, typed, kind="all")] if models and not start else []
    with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda e: (e.name not in models, e.name.casefold())):
            path = os.path.join(head, entry.name)  # noqa: PTH118
            if not entry.name.casefold().startswith(start) or (entry.name[0] == "." and not start):
                continue
            if entry.name in models:
                rows.append(_row(models[entry.name], verdicts)._replace(path=path))
            elif entry.is_dir():
                rows.append(Candidate(path, entry.name, kind="folder", path=path + os.sep))
    return rows


def _row(model: "StoredModel", verdicts: Mapping[str, "LastVerdict | None"]) -> Candidate:
    return Candidate(
        model.source,
        model.name,
        model.store,
        model.bytes,
        model.quantization,
        model.fits_memory,
        verdicts.get(model.pinned_source),
        model.doubt,
        model.damage,
    )


def matching(
    models: Sequence[Candidate], typed: str, paths: Sequence[Candidate] = ()
) -> list[Candidate]:
    """The models that hold every typed word, and the typed text itself as a model's name.

    A text that looks like a whole name comes first, so that Enter never scans a longer namesake.
    `paths` are its completions, of which that goes for the one that is typed in full.
    """
    words = typed.casefold().split()
    found = [m for m in models if all(w in f"{m.source} {m.name}".casefold() for w in words)]
    if not typed:
        return found
    if paths and any(sign in typed for sign in "/\\"):
        full = [each for each in paths if typed in (each.source, each.path)]
        namesake = typed.casefold().endswith(".gguf") and not full
        return [*full, *[Candidate(typed, typed)] * namesake, *(p for p in paths if p not in full)]
    if folders := [each for each in paths if each.kind == "folder"]:
        named = [each for each in folders if each.source == typed]
        others = [*found, *(each for each in folders if each not in named)]
        return [*named, *others, *[Candidate(typed, typed)] * (not named)]
    if exact := [model for model in found if model.source.casefold() == typed.casefold()]:
        return exact + [model for model in found if model not in exact]
    whole = any(sign in typed for sign in "/\\:") or typed.casefold().endswith(".gguf")
    return [Candidate(typed, typed), *found] if whole else [*found, Candidate(typed, typed)]


def model_header(width: int) -> Content:
    return _columns(
        width, *map(text, ("Model", "Store", "    Size", "Quant", "Fits", "Last verdict"))
    )


def model_line(model: Candidate, place: int | None, width: int) -> Content:
    """`place` is the model's place in the user's queue."""
    name = (text(f"[{place}] ", KEY) if place else Content()) + line(model.name)
    if model.kind == "all":
        return text("Scan all the models in ", KEY) + name
    if model.kind == "folder":
        return text("Folder: ", MUTED) + name
    if not model.store:
        return text("As typed: ", MUTED) + name
    unscanned = text("needs Ollama", CAUTION) if model.doubt else text("not scanned", MUTED)
    unscanned = badge("failed", "damaged") if model.damage else unscanned
    fits = {True: text("yes"), False: text("no", CAUTION), None: Content()}[model.fits_memory]
    return _columns(
        width,
        name,
        line(model.store, MUTED),
        text(decimal(model.bytes).rjust(8) if model.bytes else ""),
        line(model.quantization or "", MUTED),
        fits,
        badge(model.verdict) if model.verdict else unscanned,
    )


def _columns(width: int, *cells: Content) -> Content:
    widths = (None, 14 if width >= _ROOMY else 0, 8, 6, 4, BADGE_WIDTH)
    most = _NAME_WIDTH + sum(size + 2 for size in widths if size)
    return columns(min(width, most), *zip(cells, widths, strict=True))
