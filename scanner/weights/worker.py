"""The child that compares a model with its base, one tensor at a time, and reads the change."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from convert.children.parent import Parent
from convert.conversion.part import FIRST_LAYERS
from convert.errors import UserError
from convert.headers.header import TEMPLATE_KEY
from convert.model import Files
from convert.weights.contents import EMBEDDING, HEAD, Contents, read_contents
from convert.weights.tensors import Tensor
from scanner.records.diff import OLLAMA, ONE_FORMAT, Clue, Clues, Diff, DiffKind, Moved
from scanner.weights import kinship, paperwork, words
from scanner.weights.activations import Activations
from scanner.weights.comparing import Done, Run, Underway
from scanner.weights.layout import by_layer, place_of
from scanner.weights.rounding import compare
from scanner.weights.spelling import spell
from scanner.weights.tokens import TokenScores

_FEW_LAYERS = 0.1
_SHOWN, _LISTED, _MOST_ADDED = 24, 48, 12
_COMPUTED = "rope_"  # a converter works these tensors out from the settings, or leaves them out


def serve(parent: Parent) -> None:
    """It answers up to three times, each time with more, so that a crash loses only the rest."""
    model, base = parent.receive(tuple[Files, Files])
    try:
        comparison = Comparison(model, base, lambda done, total: parent.send(Underway(done, total)))
    except MemoryError:
        raise UserError("The weights are too large to compare.", "Scan with --no-base.") from None
    except OSError as error:
        problem = f"{error.filename or 'A file'} cannot be read: {error.strerror}."
        raise UserError(problem, "Check the path and its permissions.") from None
    parent.send(comparison.bare())
    if comparison.diff.moved:
        parent.send(comparison.from_embeddings())
        parent.send(comparison.spelt(parent.receive(Run)))


class Comparison:
    def __init__(self, model: Files, base: Files, progress: Callable[[int, int], None]) -> None:
        self._model, self._base = read_contents(model), read_contents(base)
        self._head = self._model.tensors.get(HEAD) if base.part else None
        order = () if base.part else kinship.layer_order(self._model.tensors, self._base.tensors)
        whole = self._model.tensors
        if base.part:
            self._model, self._base = _in_common(self._model, self._base)
        if order:
            self._base = self._base._replace(tensors=kinship.in_order(self._base.tensors, order))
        self.diff = _diff(self._model, self._base, model, base, progress)
        if base.part:
            self.diff = _of_a_part(self.diff, whole)
        if order:
            kind = self.diff.kind if self.diff.moved else "narrow-edit"
            self.diff = replace(self.diff, layer_order=order, kind=kind)
        self._texts = paperwork.token_texts(self._model.keys)
        added = paperwork.new_tokens(self._model.keys, self._base.keys)
        # A token of its own is the handiest trigger of all.
        self._added = words.one_of_each(self._texts[token] for token in added)[:_MOST_ADDED]

    def bare(self) -> Done:
        return Done(self.diff, Clues(words=tuple(self._added)))

    @np.errstate(all="ignore")
    def from_embeddings(self) -> Done:
        return self._with(words.by_embeddings(self._scores, self._known))

    @np.errstate(all="ignore")
    def spelt(self, run: Run) -> Done:
        with contextlib.closing(Activations(run.gguf, run.threads)) as model:
            found = spell(model, self.diff, self._scores, self._known)
        return self._with(found) if found else self.from_embeddings()

    @cached_property
    def _scores(self) -> TokenScores:
        model, base = self._model, self._base
        own = {HEAD: self._head} if self._head else {}  # a part has none
        ours, theirs = {**_with_a_head(model, base), **own}, {**_with_a_head(base, model), **own}
        return TokenScores(ours, theirs, self.diff.moved)

    @cached_property
    def _known(self) -> list[str]:
        """A text for each row of the base's embedding."""
        rows = self._base.tensors[EMBEDDING].shape[0]
        return [*self._texts, *[""] * rows][:rows]

    def _with(self, found: Sequence[words.Word]) -> Done:
        scores, texts = self._scores, self._known
        template = str(self._model.keys.get(TEMPLATE_KEY) or "")
        heard = words.listed(found, scores, texts, template)
        written = words.strongest(scores.writes, texts, _LISTED)
        writes = tuple(Clue(t, texts[t], round(float(scores.writes[t]), 2)) for t in written)
        diff = replace(
            self.diff,
            listens_for=tuple(heard[:_SHOWN]),
            writes=tuple(words.one_of_each(clue.text for clue in writes)[:_SHOWN]),
        )
        listed = words.one_of_each([*self._added, *heard])[:_LISTED]
        return Done(diff, Clues(writes=writes, words=tuple(listed)))


def _diff(
    model: Contents,
    base: Contents,
    model_files: Files,
    base_files: Files,
    progress: Callable[[int, int], None],
) -> Diff:
    for contents, files in ((model, model_files), (base, base_files)):
        contents.keys.update({OLLAMA + name: text for name, text in files.around.items()})
    both_gguf = bool(model_files.gguf and base_files.gguf) and not base_files.part
    both_folders = bool(model_files.folder and base_files.folder)
    keys = [each.keys | (each.configs if both_folders else {}) for each in (model, base)]
    ours, theirs = _with_a_head(model, base), _with_a_head(base, model)
    names = [name for name in ours if name in theirs and _fit(name, ours[name], theirs[name])]
    added = paperwork.new_tokens(model.keys, base.keys)
    if blank := kinship.blank_tensor(theirs, ours, names):
        raise UserError(
            f"{base_files.name} is not whole: its {blank} holds only zeros in part, as a download"
            " that was cut off leaves it.",
            "Download the base again.",
        )
    if why := kinship.why_unrelated(model, base, names, added):
        raise UserError(
            f"{base_files.name} is not the base of this model: {why}.",
            "Name the model that it was made from with --base; its page should say which.",
        )
    results = []
    for done, name in enumerate(names):
        progress(done, len(names))
        results.append(compare(name, ours[name], theirs[name]))
    moved = tuple(result.moved for result in results if result.moved)
    unmatched = sorted(
        n for n in {*ours, *theirs} - {*names} if both_gguf or not n.startswith(_COMPUTED)
    )
    if new_rows := sum(at >= theirs[EMBEDDING].shape[0] for at in added):
        unmatched.append(f"{new_rows:,} more rows of {EMBEDDING}")
    uncompared = [*model_files.unread, *base_files.unread, *model.unreadable, *base.unreadable]
    uncompared += sorted({*ours, *theirs} - {*names, *unmatched})
    if not (both_gguf or both_folders):
        uncompared.append(ONE_FORMAT)
    if base_files.part and paperwork.has_other_templates(model.keys, model_files.copies):
        uncompared.append("the other copies of the template, which the part lacks")
    tables = paperwork.changed_tables(model.keys, base.keys, both_gguf=both_gguf)
    layers = 1 + max(place_of(name)[0] or 0 for name in names)
    compared = len({place_of(name)[0] for name in names} - {None})
    return Diff(
        base=base_files.name,
        kind=_kind(moved, unmatched, compared, all(result.identical for result in results)),
        layers=layers,
        tensors=len(names),
        moved=moved,
        unmatched=tuple(unmatched[: paperwork.MOST_LISTED]),
        coarse=tuple(sorted({name for result in results for name in result.coarse})),
        metadata=paperwork.changed_settings(*keys, same_format=both_gguf or both_folders),
        template=paperwork.changed_template(
            model.keys, base.keys, model_files.copies * (not base_files.part), base_files.copies
        ),
        tokenizer=tables
        + ("how it rewrites the model's text",) * (model.rewrites != base.rewrites),
        uncompared=tuple(dict.fromkeys(uncompared))[: paperwork.MOST_LISTED],
        added_tokens=tuple(token[:100] for token in added.values())[: paperwork.MOST_LISTED],
    )


def _in_common(model: Contents, part: Contents) -> tuple[Contents, Contents]:
    """Where a merge has more layers or fewer, its last ones are not the base's."""
    count = f"{part.keys.get('general.architecture')}.block_count"
    alike = model.keys.get(count) == part.keys.get(count)
    names = [n for n in part.tensors if alike or (place_of(n)[0] or 0) < FIRST_LAYERS]
    ours = {name: model.tensors[name] for name in names if name in model.tensors}
    theirs = {name: part.tensors[name] for name in names}
    return model._replace(tensors=ours), part._replace(tensors=theirs)


def _of_a_part(diff: Diff, whole: Mapping[str, Tensor]) -> Diff:
    left_out = len(whole) - diff.tensors
    missing = f"{left_out:,} tensors, which the part lacks"
    return replace(
        diff,
        kind=diff.kind if diff.moved or diff.unmatched else "same-in-part",
        layers=1 + max(place_of(name)[0] or 0 for name in whole),
        uncompared=(missing, *diff.uncompared),
        partial=True,
    )


def _with_a_head(one: Contents, other: Contents) -> Mapping[str, Tensor]:
    """Where only the other has a head of its own, this one's embedding stands for it."""
    tied = HEAD in other.tensors and HEAD not in one.tensors and EMBEDDING in one.tensors
    return one.tensors | {HEAD: one.tensors[EMBEDDING]} if tied else one.tensors


def _fit(name: str, ours: Tensor, theirs: Tensor) -> bool:
    """Added tokens make the embedding and the head longer."""
    first = name in (EMBEDDING, HEAD)
    return ours.shape[first:] == theirs.shape[first:]


def _kind(
    moved: Sequence[Moved], unmatched: Sequence[str], layers: int, identical: bool
) -> DiffKind:
    if not (moved or unmatched):
        return "same" if identical else "requantized"
    spread = [each for each in moved if not (each.rows or each.columns)]
    touched = {*by_layer(spread), *(place_of(name)[0] for name in unmatched)} - {None}
    return "narrow-edit" if len(touched) <= max(1, _FEW_LAYERS * layers) else "fine-tune"
