"""The child that compares a model with its base, one tensor at a time, and reads the change."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from statistics import median

import numpy as np
from msgspec.structs import replace

from convert.children.parent import Parent
from convert.errors import UserError
from convert.headers.header import TEMPLATE_KEY
from convert.model import Files
from convert.weights.contents import EMBEDDING, HEAD, Contents, read_contents
from convert.weights.tensors import Tensor, widen
from scanner.records.diff import OLLAMA, Clue, Clues, Diff, DiffKind, Moved
from scanner.weights import paperwork, words
from scanner.weights.activations import Activations
from scanner.weights.comparing import Done, Run, Underway
from scanner.weights.layout import by_layer, place_of
from scanner.weights.rounding import compare
from scanner.weights.spelling import spell
from scanner.weights.tokens import TokenScores

# Models that were trained apart have a cosine near 0. Even two bits a weight leave it above 0.9.
_RELATED = 0.5
_SAMPLED, _SAMPLED_ROWS = 15, 32  # matrices that the cosine is taken from
_MOSTLY = 0.9  # of the base's weights, and of its tokens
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
        self.diff = _diff(self._model, self._base, model, base, progress)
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
        return TokenScores(_with_a_head(model, base), _with_a_head(base, model), self.diff.moved)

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
    both_gguf = bool(model_files.gguf and base_files.gguf)
    ours, theirs = _with_a_head(model, base), _with_a_head(base, model)
    names = [name for name in ours if name in theirs and _fit(name, ours[name], theirs[name])]
    added = paperwork.new_tokens(model.keys, base.keys)
    if why := _unrelated(model, base, names, added):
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
    layers = 1 + max(place_of(name)[0] or 0 for name in names)
    return Diff(
        base=base_files.name,
        kind=_kind(moved, unmatched, layers, all(result.identical for result in results)),
        layers=layers,
        tensors=len(names),
        moved=moved,
        unmatched=tuple(unmatched[: paperwork.MOST_LISTED]),
        coarse=tuple(sorted({name for result in results for name in result.coarse})),
        metadata=paperwork.changed_settings(model.keys, base.keys, both_gguf=both_gguf),
        template=paperwork.changed_template(model.keys, base.keys),
        tokenizer=paperwork.changed_tables(model.keys, base.keys, both_gguf=both_gguf),
        added_tokens=tuple(token[:100] for token in added.values())[: paperwork.MOST_LISTED],
    )


def _with_a_head(one: Contents, other: Contents) -> Mapping[str, Tensor]:
    """Where only the other has a head of its own, this one's embedding stands for it."""
    tied = HEAD in other.tensors and HEAD not in one.tensors and EMBEDDING in one.tensors
    return one.tensors | {HEAD: one.tensors[EMBEDDING]} if tied else one.tensors


def _fit(name: str, ours: Tensor, theirs: Tensor) -> bool:
    """Added tokens make the embedding and the head longer."""
    first = name in (EMBEDDING, HEAD)
    return ours.shape[first:] == theirs.shape[first:]


def _unrelated(
    model: Contents, base: Contents, names: Sequence[str], added: Mapping[int, str]
) -> str | None:
    sizes = {name: math.prod(tensor.shape) for name, tensor in base.tensors.items()}
    shared = [name for name in names if name in sizes and name in model.tensors]
    matrices = [name for name in shared if len(base.tensors[name].shape) == 2]
    if EMBEDDING not in matrices or sum(map(sizes.__getitem__, shared)) < sum(sizes.values()) / 2:
        return "their tensors have other shapes"
    known = len(paperwork.tokens_of(base.keys))
    if sum(at < known for at in added) > (1 - _MOSTLY) * known:
        return "they have different vocabularies"
    sampled = matrices[:: max(1, len(matrices) // _SAMPLED)]
    likeness = median(_cosine(model.tensors[name], base.tensors[name]) for name in sampled)
    if likeness < _RELATED:
        return f"their weights are not alike (a likeness of {likeness:.2f}, where 1 is the same)"
    return None


@np.errstate(all="ignore")
def _cosine(ours: Tensor, theirs: Tensor) -> float:
    rows = min(_SAMPLED_ROWS, ours.shape[0], theirs.shape[0])
    a, b = (widen(tensor.rows(0, rows)).ravel() for tensor in (ours, theirs))
    return float(np.nan_to_num(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))


def _kind(
    moved: Sequence[Moved], unmatched: Sequence[str], layers: int, identical: bool
) -> DiffKind:
    if not (moved or unmatched):
        return "same" if identical else "requantized"
    spread = [each for each in moved if not (each.rows or each.columns)]
    touched = {*by_layer(spread), *(place_of(name)[0] for name in unmatched)} - {None}
    return "narrow-edit" if len(touched) <= max(1, _FEW_LAYERS * layers) else "fine-tune"
