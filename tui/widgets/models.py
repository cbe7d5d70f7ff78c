"""The picker's rows: the models on this machine, and whatever the user typed."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.filesize import decimal
from textual.content import Content

from tui.widgets.badges import BADGE_WIDTH, badge
from tui.widgets.text import CAUTION, KEY, MUTED, columns, line, text

if TYPE_CHECKING:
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


def on_this_machine() -> list[Candidate]:
    """The models in the stores, then files and folders that were scanned before. It blocks."""
    from convert.obtaining.stores import list_models
    from scanner.history.listing import last_verdicts

    models = list_models()
    verdicts = last_verdicts(models)
    stored = [
        Candidate(
            m.source,
            m.name,
            m.store,
            m.bytes,
            m.quantization,
            m.fits_memory,
            verdicts.get(m.pinned_source),
            m.doubt,
        )
        for m in sorted(models, key=lambda model: model.name.casefold())
    ]
    known = {model.source for model in stored}
    return stored + [
        Candidate(source, os.path.basename(source), "Scanned before", verdict=verdict)  # noqa: PTH119
        for source, verdict in verdicts.items()
        # Unlike Path.exists, this raises nothing for a folder that may no longer be read.
        if source not in known and os.path.isabs(source) and os.path.exists(source)  # noqa: PTH110, PTH117
    ]


def matching(models: Sequence[Candidate], typed: str) -> list[Candidate]:
    """The models that hold every typed word, and the typed text itself as a model's name.

    A text that looks like a whole name comes first, so that Enter never scans a longer namesake.
    """
    words = typed.casefold().split()
    found = [m for m in models if all(w in f"{m.source} {m.name}".casefold() for w in words)]
    if not typed:
        return found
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
    if not model.store:
        return text("As typed: ", MUTED) + name
    unscanned = text("needs Ollama", CAUTION) if model.doubt else text("not scanned", MUTED)
    return _columns(
        width,
        name,
        line(model.store, MUTED),
        text(decimal(model.bytes).rjust(8) if model.bytes else ""),
        line(model.quantization or "", MUTED),
        {True: text("yes"), False: text("no", CAUTION), None: Content()}[model.fits_memory],
        badge(model.verdict) if model.verdict else unscanned,
    )


def _columns(width: int, *cells: Content) -> Content:
    widths = (None, 14 if width >= _ROOMY else 0, 8, 6, 4, BADGE_WIDTH)
    most = _NAME_WIDTH + sum(size + 2 for size in widths if size)
    return columns(min(width, most), *zip(cells, widths, strict=True))
