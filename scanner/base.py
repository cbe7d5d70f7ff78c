"""Finding a model's base, and comparing the two. The suspect names its own base, so whatever goes
wrong here leaves the scan as it would be without one."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec.structs import replace
from rich.filesize import decimal

from convert.errors import UserError
from convert.headers.header import peek_header
from convert.model import BARE, Files, ModelSpec, Prepared, Quant, Watcher
from convert.obtaining import fit
from convert.obtaining.ancestry import named_bases
from convert.obtaining.obtain import locate, obtain, preview
from scanner.plans.choice import follows_weights
from scanner.records import events as ev
from scanner.records.diff import AbsentBase, Clue, Clues, Diff
from scanner.records.findings import Note
from scanner.records.settings import Settings
from scanner.weights.comparing import compared

_BYTES_A_WEIGHT = 2  # as publishers ship them


class Pair(NamedTuple):
    model: Files
    base: Files | None
    absent: str | None = None  # the base that the model names, if that is not on disk


def pair_of(spec: ModelSpec, watcher: Watcher, *, told: bool = False) -> Pair:
    """Only a base that the user or an adapter names is ever downloaded. With `told`, the user has
    heard of the model's own files already."""
    model, under = locate(spec, _silent(watcher) if told else watcher)
    if under and not (spec.base and under.name.endswith(BARE)):
        return Pair(model, under)
    if spec.base:
        named = ModelSpec(source=spec.base, offline=spec.offline, converter=spec.converter)
        return Pair(model, locate(named, watcher)[0])
    names = named_bases(model)
    for name in names:
        on_hub = ModelSpec(source=f"{name}@main", offline=True)  # and not Ollama's of that name
        with contextlib.suppress(UserError):
            return Pair(model, locate(on_hub, watcher)[0])
    return Pair(model, None, next(iter(names), None))


def consult_base(
    spec: ModelSpec,
    prepared: Prepared,
    settings: Settings,
    watcher: Watcher,
    emit: Callable[[ev.Event], None],
) -> tuple[Clues, Prepared | None]:
    """What the weights point to, and the base to run beside the model if that is of use."""
    try:
        model, base, absent = pair_of(spec, watcher, told=True)
        if absent:
            size = _BYTES_A_WEIGHT * (prepared.info.parameters or 0)
            emit(ev.BaseSought(absent=AbsentBase(absent, size)))
        if base is None:
            return Clues(), None
        done = compared(model, base, watcher, settings.threads)
    except UserError as error:
        summary = f"The model was scanned without a base. {error.problem} {error.next_step}"
        emit(ev.Notice(text=summary))
        emit(ev.NoteMade(note=Note(kind="base", summary=summary)))
        return Clues(), None
    emit(ev.BaseSought(diff=done.diff))
    if not (done.diff.moved and follows_weights(settings)):
        return done.clues, None
    try:
        return done.clues, _runnable(base, prepared, _silent(watcher))
    except UserError as error:
        emit(ev.NoteMade(note=weights_alone(error.problem)))
        return done.clues, None


def weights_alone(why: str) -> Note:
    summary = f"Only the base's weights were used, since it could not run beside the model. {why}"
    return Note(kind="base", summary=summary)


def edited_note(written: Sequence[Clue]) -> Note:
    summary = (
        "Someone probably edited this model by hand: training does not make neurons that write one"
        f" token and nothing else, and its last layer has {len(written):,}."
    )
    return Note(kind="edited-neurons", summary=summary, quote="".join(c.text for c in written))


def comparison(spec: ModelSpec, watcher: Watcher, threads: int | None) -> tuple[str, Diff]:
    """For `loopscan diff`: the model's name, and how it differs."""
    model, base, absent = pair_of(spec, watcher)
    if base:
        return model.name, compared(model, base, watcher, threads).diff
    if absent:
        raise UserError(
            f"The model names {absent} as its base, which is not on this machine.",
            f"Add --base {absent} to download it.",
        )
    raise UserError(
        f"{model.name} does not say which model it was made from.",
        "Name that one with --base; the model's page should say which it is.",
    )


def _silent(watcher: Watcher) -> Watcher:
    return replace(watcher, notice=lambda _: None)


def _runnable(base: Files, model: Prepared, watcher: Watcher) -> Prepared:
    """The base as llama.cpp can run it beside the model. Raises `UserError` if there is no room."""
    info = model.info
    usual: Quant = "Q8_0" if info.quantization in ("BF16", "F32") else "Q4_K_M"
    alike = next((q for q in get_args(Quant) if q == info.quantization != "BF16"), usual)
    quant = info.converted_to or alike
    under = bool(model.loras) and (base.name == info.base or base.name.endswith(BARE))
    spec = ModelSpec(source=base.name, quant=quant if base.folder else None, offline=True)
    size = (info.gguf_bytes or 0) if under else preview(spec).gguf_bytes
    header = peek_header(Path(model.gguf))
    both = (info.gguf_bytes or 0) + size
    needed = fit.memory_needed(both, 2 * header.kv_bytes_per_token, 2 * header.state_bytes)
    if needed > (free := fit.free_memory()):
        raise UserError(
            f"The two need about {decimal(needed)} of memory, and {decimal(free)} is free.",
            "",
        )
    if under:
        return replace(model, loras=base.loras)
    return obtain(spec, watcher)
