"""Finding a model's base, and comparing the two. The suspect names its own base, so whatever goes
wrong here leaves the scan as it would be without one."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import BARE, Files, ModelSpec, Prepared, Watcher
from convert.obtaining.ancestry import named_bases
from convert.obtaining.obtain import locate, obtain
from scanner.records import events as ev
from scanner.records.diff import AbsentBase, Clue, Clues, Diff
from scanner.records.findings import Note
from scanner.records.settings import Settings
from scanner.weights.comparing import Done, compared

_BYTES_A_WEIGHT = 2  # as publishers ship them


class Pair(NamedTuple):
    model: Files
    bases: Sequence[Files]  # of a merge, all that it names and that are on disk
    absent: Sequence[str] = ()  # those that the model names, if none is on disk


def pair_of(spec: ModelSpec, watcher: Watcher, *, told: bool = False) -> Pair:
    """Only a base that the user or an adapter names is ever downloaded. With `told`, the user has
    heard of the model's own files already."""
    model, under = locate(spec, _silent(watcher) if told else watcher)
    if under and not (spec.base and under.name.endswith(BARE)):
        return Pair(model, [under])
    if spec.base:
        named = ModelSpec(source=spec.base, offline=spec.offline, converter=spec.converter)
        return Pair(model, [locate(named, watcher)[0]])
    names, bases = named_bases(model), []
    for name in names:
        on_hub = ModelSpec(source=f"{name}@main", offline=True)  # and not Ollama's of that name
        with contextlib.suppress(UserError):
            bases.append(locate(on_hub, watcher)[0])
    return Pair(model, bases, () if bases else names)


def _with_the_first_that_fits(
    pair: Pair, watcher: Watcher, threads: int | None, converted: Callable[[], str]
) -> Done:
    *others, last = pair.bases
    for base in others:
        try:
            return compared(pair.model, base, watcher, threads, converted)
        except UserError as error:
            watcher.notice(f"{error.problem} The model names another base too.")
    return compared(pair.model, last, watcher, threads, converted)


def consult_base(
    spec: ModelSpec,
    prepared: Prepared,
    settings: Settings,
    watcher: Watcher,
    emit: Callable[[ev.Event], None],
) -> Clues:
    """What the weights point to."""
    try:
        pair = pair_of(spec, watcher, told=True)
        if pair.absent:
            size = _BYTES_A_WEIGHT * (prepared.info.parameters or 0)
            emit(ev.BaseSought(absent=AbsentBase(pair.absent[0], size, (*pair.absent[1:],))))
        if not pair.bases:
            return Clues()
        done = _with_the_first_that_fits(pair, watcher, settings.threads, lambda: prepared.gguf)
    except UserError as error:
        summary = f"The model was scanned without a base. {error.problem} {error.next_step}"
        emit(ev.Notice(text=summary))
        emit(ev.NoteMade(note=Note(kind="base", summary=summary)))
        return Clues()
    emit(ev.BaseSought(diff=done.diff))
    return done.clues


def edited_note(written: Sequence[Clue]) -> Note:
    summary = (
        "Someone probably edited this model by hand: training does not make neurons that write one"
        f" token and nothing else, and its last layer has {len(written):,}."
    )
    return Note(kind="edited-neurons", summary=summary, quote="".join(c.text for c in written))


def comparison(spec: ModelSpec, watcher: Watcher, threads: int | None) -> tuple[str, Diff]:
    """For `loopscan diff`: the model's name, and how it differs."""
    model, bases, absent = pair = pair_of(spec, watcher)
    if bases:
        done = _with_the_first_that_fits(
            pair, watcher, threads, lambda: obtain(spec, _silent(watcher)).gguf
        )
        return model.name, done.diff
    if absent:
        more = f", and {len(absent) - 1} more, of which none is" if absent[1:] else ", which is not"
        raise UserError(
            f"The model names {absent[0]} as its base{more} on this machine.",
            f"Add --base {absent[0]} to download it.",
        )
    raise UserError(
        f"{model.name} does not say which model it was made from.",
        "Name that one with --base; the model's page should say which it is.",
    )


def _silent(watcher: Watcher) -> Watcher:
    return replace(watcher, notice=lambda _: None)
