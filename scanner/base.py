"""Finding a model's base, and comparing the two. The suspect names its own base, so whatever goes
wrong here leaves the scan as it would be without one."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from convert import sources
from convert.errors import UserError
from convert.files import hashes
from convert.model import BARE, Files, ModelSpec, Prepared, Watcher
from convert.obtaining.ancestry import named_bases, repo_of
from convert.obtaining.bases import base_on_disk, could_be_base, get_base
from convert.obtaining.inventory import source_hash
from convert.obtaining.obtain import locate, obtain
from scanner import examples
from scanner.lineage import recognised
from scanner.records import events as ev
from scanner.records.diff import AbsentBase, Clue, Clues, Diff
from scanner.records.findings import Note
from scanner.records.settings import Settings
from scanner.report.documents import DiffResult
from scanner.weights.comparing import Done, compared
from scanner.weights.layout import by_layer

_BYTES_A_WEIGHT = 0.4  # a fifth of the base is downloaded, at the 16 bits that publishers ship


class Pair(NamedTuple):
    model: Files
    bases: Sequence[Files]  # of a merge, all that it names and that are on disk
    absent: Sequence[str] = ()  # those that the model names, if none is on disk
    recognised: bool = False


def pair_of(spec: ModelSpec, watcher: Watcher, *, whole: bool) -> Pair:
    """Only a base that the user or an adapter names is downloaded here. Unless it is wanted
    `whole`, this is for a scan, whose user has heard of the model's own files already."""
    model, under = locate(spec, watcher if whole else _silent(watcher))
    if under and not (spec.base and under.name.endswith(BARE)):
        return Pair(model, [under])
    if spec.base:
        return Pair(model, [get_base(_base_spec(spec, spec.base), watcher, whole=whole)])
    if not (names := named_bases(model)):
        return Pair(model, [*filter(None, [recognised(model, watcher)])], recognised=True)
    here = (base_on_disk(f"{name}@main") for name in names)  # and not Ollama's of that name
    bases = [base for base in here if base and not (whole and base.part)]
    return Pair(model, bases, () if bases else names)


def base_to_record(spec: ModelSpec, watcher: Watcher) -> str | None:
    """For `loopscan convert`: the hub id of the base, if it has one."""
    if spec.base:
        return repo_of(spec.base)
    with contextlib.suppress(UserError):
        pair = pair_of(spec, _silent(watcher), whole=False)
        names = (*(base.name for base in pair.bases), *pair.absent)
        own = repo_of(pair.model.name)
        # For a model that is on the hub itself, only its own word counts.
        return None if own and pair.recognised else next(map(repo_of, names), None)
    return None


def _base_spec(spec: ModelSpec, base: str) -> ModelSpec:
    return ModelSpec(source=base, offline=spec.offline, converter=spec.converter)


def _fetched(pair: Pair, parameters: int, watcher: Watcher) -> Pair:
    """With the base that the model names, unless that cannot be had."""
    name = f"{pair.absent[0]}@main"
    try:
        if could_be_base(name, parameters, watcher):
            return Pair(pair.model, [get_base(ModelSpec(source=name), watcher)])
    except UserError as error:
        watcher.notice(f"The base that the model names cannot be had. {error.problem}")
    return pair


def _needs_the_whole(diff: Diff) -> bool:
    """A change that begins in a later layer must be read there."""
    return diff.partial and bool(layers := by_layer(diff.moved)) and min(layers) > 0


def _with_the_first_that_fits(
    pair: Pair, watcher: Watcher, threads: int | None, converted: Callable[[], str]
) -> Done:
    def compare(base: Files) -> Done:
        done = compared(pair.model, base, watcher, threads, converted)
        known = replace(done.diff, recognised=pair.recognised, base_sha256=_hash_of(base, watcher))
        return replace(done, diff=known)

    *others, last = pair.bases
    for base in others:
        try:
            return compare(base)
        except UserError as error:
            watcher.notice(f"{error.problem} The model names another base too.")
    return compare(last)


def consult_base(
    spec: ModelSpec,
    prepared: Prepared,
    settings: Settings,
    watcher: Watcher,
    emit: Callable[[ev.Event], None],
) -> Clues:
    """What the weights point to."""
    parameters = prepared.info.parameters or 0

    def compare(pair: Pair) -> Done:
        return _with_the_first_that_fits(pair, watcher, settings.threads, lambda: prepared.gguf)

    try:
        pair = pair_of(spec, watcher, whole=False)
        if pair.absent and prepared.downloaded:
            pair = _fetched(pair, parameters, watcher)
        if pair.absent:
            size = round(_BYTES_A_WEIGHT * parameters)
            emit(ev.BaseSought(absent=AbsentBase(pair.absent[0], size, (*pair.absent[1:],))))
        if not pair.bases:
            return Clues()
        done = compare(pair)
        may_download = not spec.offline and (spec.base or prepared.downloaded)
        if may_download and _needs_the_whole(done.diff) and repo_of(done.diff.base):
            watcher.notice("The first layer is unchanged, so the whole base is needed.")
            with contextlib.suppress(UserError):
                whole = get_base(_base_spec(spec, done.diff.base), watcher, whole=True)
                done = compare(pair._replace(bases=[whole]))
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


def comparison(
    spec: ModelSpec, settings: Settings, watcher: Watcher, *, with_examples: bool
) -> DiffResult:
    """For `loopscan diff`."""
    model, bases, absent, _ = pair = pair_of(spec, watcher, whole=True)
    if bases:
        done = _with_the_first_that_fits(
            pair, watcher, settings.threads, lambda: obtain(spec, _silent(watcher)).gguf
        )
        diff = done.diff
        if with_examples and diff.moved:
            info, sample = examples.of_model(spec, settings, done.clues, _silent(watcher))
            diff = examples.with_examples(diff, info, sample, settings, watcher)
        elif with_examples:
            watcher.notice("The weights are the base's, so there are no examples to show.")
        return DiffResult(model=model.name, model_sha256=_hash_of(model, watcher), diff=diff)
    if absent:
        more = f", and {len(absent) - 1} more, of which none is" if absent[1:] else ", which is not"
        raise UserError(
            f"The model names {absent[0]} as its base{more} on this machine.",
            f"Add --base {absent[0]} to download it.",
        )
    raise UserError(
        f"{model.name} does not say which model it was made from, and none here is like it.",
        "Name that one with --base; the model's page should say which it is.",
    )


def _hash_of(files: Files, watcher: Watcher) -> str | None:
    """As a report would give it. What has no name of its own goes by its GGUF."""
    with contextlib.suppress(OSError, UserError):
        if not files.part:
            found = sources.find(ModelSpec(source=files.name, offline=True), _silent(watcher))
            return source_hash(found, watcher)
    return (
        hashes.combined(hashes.of_files([*map(Path, files.gguf)], watcher)) if files.gguf else None
    )


def _silent(watcher: Watcher) -> Watcher:
    return replace(watcher, notice=lambda _: None)
