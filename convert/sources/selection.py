"""Which files of a folder or a repo make the model, and why the others are left out."""

import string
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from convert.errors import UserError
from convert.families import FAMILIES
from convert.files.layout import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    CONFIG,
    INDEX,
    MLX_WEIGHTS,
    NAMED_TEMPLATES,
    PROCESSOR_TEMPLATE,
    SIDE_FILES,
    TOKENIZER,
    TOKENIZER_CONFIG,
    VOCABULARIES,
    WEIGHTS,
    adapter_weights,
    two_sets,
    weight_files,
)
from convert.files.limits import quoted, read_json
from convert.sources import gguf_names, modelfile
from convert.sources.interface import Found, Kind, as_unicode

PICKLES = {".bin", ".ckpt", ".joblib", ".pickle", ".pkl", ".pt", ".pth"}
_CODE = {".bat", ".dll", ".dylib", ".exe", ".ipynb", ".ps1", ".py", ".pyc", ".sh", ".so"}
OTHER_WEIGHTS = {".gguf", ".h5", ".msgpack", ".npz", ".onnx", ".safetensors", ".tflite"}
_TRAINERS_STATE = ("optimizer", "rng_state", "scaler", "scheduler", "training_args", "recipe_state")
_WITH_PROMPTS = ("system", "template", TOKENIZER_CONFIG, PROCESSOR_TEMPLATE)
_JINJA = {".j2", ".jinja", ".jinja2"}
_REASONS = (
    (PICKLES, "a pickle, which can run code, so it was not loaded"),
    (_CODE, "code that came with the model, which was not run"),
    (OTHER_WEIGHTS, "other weights, which were not scanned"),
    (_JINJA, "another chat template, which was not audited"),
)
# A repo may have a Modelfile for each of some thirty quantizations.
MAX_EXTRAS = 64
_SKIPPED_SHOWN = 40  # for each reason; a repo of checkpoints would otherwise fill the report

LAST_SAVED = "{} has no model of its own, so the last one saved in it is used: {}."

# Gives the path of a small file of the listing, downloading it first if need be.
Reader = Callable[[str], Path]


def is_convertible(names: Collection[str]) -> bool:
    """Whether these are the names of a safetensors model or of a PEFT adapter."""
    if ADAPTER_CONFIG in names:
        return ADAPTER_WEIGHTS in names or MLX_WEIGHTS in names
    return has_weights(names)


def has_weights(names: Collection[str]) -> bool:
    return CONFIG in names and (INDEX in names or WEIGHTS in names)


def within(sizes: Mapping[str, int], folder: str) -> dict[str, int]:
    """The listing of one folder of a listing."""
    prefix = f"{folder}/" if folder else ""
    return {name.removeprefix(prefix): sizes[name] for name in sizes if name.startswith(prefix)}


def checkpoint(source: str, sizes: Mapping[str, int]) -> str | None:
    """Of a trainer's output, which has no model of its own, the folder with the last one saved."""
    weights = (name for name in sizes if suffix(name) == ".safetensors" or _is_pickled_model(name))
    folders = {name.rpartition("/")[0] for name in weights}
    if "" in folders or gguf_names.models(sizes):
        return None
    saved = sorted(f for f in folders if {f"{f}/{CONFIG}", f"{f}/{ADAPTER_CONFIG}"} & sizes.keys())
    if len({name.rstrip(string.digits) for name in saved}) > 1:
        raise UserError(
            f"{source} holds several models, in folders of their own.",
            f"Name one of them: {', '.join(map(as_unicode, saved[:_SKIPPED_SHOWN]))}.",
        )
    return max(saved, key=lambda name: (len(name), name), default=None)


def lay_out(
    source: str,
    folder: Path,
    sizes: Mapping[str, int],
    read: Reader,
    wanted: str | None = None,
    defaults: Sequence[str] = (),
) -> Found:
    """The model in a listing: an adapter, else safetensors weights, else the `wanted` GGUF."""
    if not is_convertible(sizes):
        if not gguf_names.models(sizes):
            raise _no_weights(source, sizes)
        return gguf(source, folder, sizes, gguf_names.choose(sizes, source, wanted, defaults))
    if ADAPTER_CONFIG not in sizes:
        return weights(source, folder, sizes, read)
    file = adapter_weights(read_json(read(ADAPTER_CONFIG), "the adapter's config"))
    _require(source, [file], sizes)
    used = [file, ADAPTER_CONFIG, *_side_files(sizes)]
    found = _found(source, "adapter", folder, sizes, used)
    if not has_weights(sizes):
        return found
    return replace(found, beside=INDEX if INDEX in sizes else WEIGHTS)


def by_file(
    source: str, folder: Path, sizes: Mapping[str, int], read: Reader, name: str, as_named: str
) -> Found:
    """The model that a file belongs to. Other weights than those named are never scanned."""
    if suffix(name) in PICKLES:
        raise refuse_pickle(f"{name} in {source} looks like pickled weights")
    is_weights = names_weights(name)
    if is_weights and name not in (ADAPTER_WEIGHTS, MLX_WEIGHTS) and has_weights(sizes):
        found = weights(source, folder, sizes, read)
    else:
        found = lay_out(source, folder, sizes, read)
    if is_weights and folder / name not in found.files:
        raise UserError(
            f"{name} is not among the weights that the config in {source} belongs to.",
            f"Name {source} to scan those.",
        )
    # The folder's own name would mean the adapter in it.
    is_beside = found.kind == "weights" and ADAPTER_CONFIG in sizes
    return replace(found, source=as_named) if is_beside else found


def weights(source: str, folder: Path, sizes: Mapping[str, int], read: Reader) -> Found:
    config = read_json(read(CONFIG), "the model's config")
    # transformers loads the file that this key names, whatever else there is.
    named = config.get("transformers_weights")
    if named not in (None, INDEX if INDEX in sizes else WEIGHTS):
        raise two_sets(f"a {CONFIG} that names {quoted(named)} as its weights")
    index = read_json(read(INDEX), "the index of shards") if INDEX in sizes else None
    shards = weight_files(index, WEIGHTS in sizes)
    _require(source, shards, sizes)
    is_foreign = TOKENIZER not in sizes or str(config.get("model_type")) not in FAMILIES
    older = [name for name in VOCABULARIES if name in sizes and is_foreign]
    if TOKENIZER not in sizes and not older:
        raise UserError(
            f"{source} has no {TOKENIZER}.",
            "Put the model's tokenizer files beside its weights, or scan a GGUF of it.",
        )
    used = [*shards, *([INDEX] if index else []), *_side_files(sizes), *older]
    return _found(source, "weights", folder, sizes, used)


def gguf(source: str, folder: Path, sizes: Mapping[str, int], name: str) -> Found:
    parts = gguf_names.parts(name)
    _require(source, parts, sizes)
    return _found(source, "gguf", folder, sizes, parts, gguf_names.tag(name))


def names_weights(name: str) -> bool:
    return suffix(name) in PICKLES | OTHER_WEIGHTS or name == INDEX


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def refuse_pickle(what: str) -> UserError:
    return UserError(
        f"{what}, and loading a pickle can run code.",
        "Use a safetensors or GGUF copy of the model.",
    )


def _side_files(names: Collection[str]) -> list[str]:
    return [name for name in SIDE_FILES if name in names]


def _found(
    source: str,
    kind: Kind,
    folder: Path,
    sizes: Mapping[str, int],
    used: list[str],
    tag: str | None = None,
) -> Found:
    files = {folder / name: sizes[name] for name in used}
    unused = sorted(sizes.keys() - set(used))
    beside = PurePosixPath(used[0]).parent
    extras = _few(source, [name for name in unused if _is_extra(name, beside)])
    return Found(
        source=source,
        kind=kind,
        files=files,
        extras=tuple(folder / name for name in extras),
        skipped=tuple(_skipped([name for name in unused if name not in extras])),
        tag=tag,
    )


def holds_prompts(name: str) -> bool:
    """Whether a program may take a template or a system prompt from a file of this name."""
    return _is_modelfile(name) or suffix(name) in _JINJA or name.lower() in _WITH_PROMPTS


def around(folder: Path, sizes: Mapping[str, int]) -> tuple[Path, ...]:
    """The extras of a model that lies in one of this listing's folders."""
    names = [name for name in sorted(sizes) if "/" not in name and holds_prompts(name)]
    return tuple(folder / name for name in _few(str(folder), names))


def _is_modelfile(name: str) -> bool:
    return modelfile.is_modelfile(name) and not names_weights(name) and suffix(name) not in _CODE


def _is_extra(name: str, beside: PurePosixPath) -> bool:
    path = PurePosixPath(name)
    near = str(path.parent) in (".", str(beside), NAMED_TEMPLATES)
    return holds_prompts(path.name) if near else _is_modelfile(path.name)


def _few(source: str, extras: list[str]) -> list[str]:
    if len(extras) > MAX_EXTRAS:
        raise UserError(
            f"{source} comes with more than {MAX_EXTRAS} templates and Modelfiles.",
            "Keep only those that you use beside it, and scan it again.",
        )
    return extras


def _skipped(unused: list[str]) -> Iterable[str]:
    for suffixes, reason in _REASONS:
        names = [name for name in unused if suffix(name) in suffixes]
        yield from (f"{as_unicode(name)}: {reason}" for name in names[:_SKIPPED_SHOWN])
        if len(names) > _SKIPPED_SHOWN:
            yield f"{len(names) - _SKIPPED_SHOWN} more files: {reason}"


def _require(source: str, wanted: list[str], names: Collection[str]) -> None:
    if absent := [name for name in wanted if name not in names]:
        others = f" and {len(absent) - 1} more of its parts" if absent[1:] else ""
        raise UserError(
            f"{source} lacks {absent[0]}{others}.",
            "Get every part of the model, and keep them in one folder.",
        )


def _no_weights(source: str, names: Collection[str]) -> UserError:
    here = [name for name in names if "/" not in name]
    suffixes = {suffix(name): name for name in sorted(here, reverse=True)}
    present = suffixes.get(".safetensors")
    if not present and (pickles := sorted(name for name in names if _is_pickled_model(name))):
        return refuse_pickle(f"{source} has only pickled weights ({pickles[0]})")
    if {ADAPTER_CONFIG, ADAPTER_WEIGHTS, MLX_WEIGHTS} & {*here}:
        pair = (ADAPTER_CONFIG, ADAPTER_WEIGHTS)
    else:
        pair = (CONFIG, INDEX if "-of-" in (present or "") else WEIGHTS)
    if present := present or next((name for name in pair if name in here), None):
        absent = next(name for name in pair if name not in here)
        return UserError(
            f"{source} has {present} but no {absent}.",
            "Get that file too, or name the folder that holds the model as its trainer saved it.",
        )
    if inside := next((name for name in sorted(names) if suffix(name) == ".safetensors"), None):
        folder = inside.rpartition("/")[0]
        return _no_weights(f"{source}/{folder}", within(dict.fromkeys(names, 0), folder))
    return UserError(
        f"{source} holds no model weights.",
        "Name a place that holds model.safetensors, adapter_model.safetensors or a GGUF file.",
    )


def _is_pickled_model(name: str) -> bool:
    """A trainer also pickles its own state, beside weights of any form."""
    return suffix(name) in PICKLES and not PurePosixPath(name).name.startswith(_TRAINERS_STATE)
