"""Turn what the user named into a GGUF on disk."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from rich.filesize import decimal

from convert.errors import UserError
from convert.files import hashes
from convert.headers.adding import with_texts
from convert.headers.header import peek_header
from convert.model import BARE, Files, ModelInfo, ModelSpec, Prepared, Watcher
from convert.obtaining import destination, fit, prepare
from convert.obtaining.ancestry import base_keys
from convert.obtaining.copies import with_own_copies
from convert.obtaining.plan import Plan, base_spec, make_plan, not_a_base
from convert.sources import paths
from convert.sources.interface import Found, pinned


class Preview(Struct, frozen=True, kw_only=True):
    """What obtaining a model would take."""

    download_bytes: int  # still to be fetched
    gguf_bytes: int
    quantization: str | None
    fits_disk: bool
    fits_memory: bool
    sentence: str


def obtain(spec: ModelSpec, watcher: Watcher) -> Prepared:
    """Download, check and convert a model, as far as each is needed, for a scan here."""
    with told_to_user():
        plan = make_plan(spec, watcher)
        downloaded = bool(plan.model.missing)
        return replace(_for_scan(spec, plan, watcher), downloaded=downloaded)


def locate(spec: ModelSpec, watcher: Watcher) -> tuple[Files, Files | None]:
    """A model's files, downloaded if need be, and unconverted if they can be read so; and of an
    adapter, its base's."""
    with told_to_user():
        # Only llama.cpp's converter would make anything here, and a scan should find that made.
        plan = make_plan(replace(spec, portable=spec.portable or not spec.converter), watcher)
        if plan.download_bytes:
            watcher.notice(plan.sentence())
        _download(plan, watcher)
        model, base = _as_they_lie(spec, plan, watcher)
        if base and not base.copies:
            base = with_own_copies(base, plan.weights)
        inherited = replace(model, copies=base.copies, unread=base.unread) if base else model
        return with_own_copies(inherited, plan.model), base


def preview(spec: ModelSpec) -> Preview:
    """Of a model that is not on disk, this fetches the list of files and the config."""
    with told_to_user():
        plan = make_plan(spec, Watcher())
        quantization = plan.conversion.quant if plan.conversion else plan.weights.tag
        if not plan.conversion and plan.weights.first.exists():
            header = peek_header(plan.weights.first)
            if not plan.weights.missing:
                prepare.checked_headers(plan.weights)
            if header.is_lora and not plan.base:
                return preview(base_spec(spec, plan.model))
            quantization = header.quantization
        return Preview(
            download_bytes=plan.download_bytes,
            gguf_bytes=plan.gguf_bytes,
            quantization=quantization,
            fits_disk=plan.disk_shortage() is None,
            fits_memory=plan.memory_shortage() is None,
            sentence=plan.sentence(),
        )


def export(
    spec: ModelSpec, out: Path, watcher: Watcher, base_of: Callable[[], str | None] = lambda: None
) -> ModelInfo:
    """Write a model as one GGUF file. It need not fit in memory: it may be for another machine.

    What is converted records the hub id that `base_of` gives, once the model is on disk."""
    out = paths.expanded(str(out))
    with told_to_user():
        plan = make_plan(replace(spec, portable=True), watcher)
        destination.check(out, [path for part in plan.parts for path in part.files])
        _announce(plan, watcher)
        _download(plan, watcher)
        if plan.onto_gguf:
            prepared = prepare.onto_gguf(plan.model, _under(plan, watcher), watcher, whole=True)
        elif plan.conversion:
            prepared = prepare.converted(plan, plan.conversion, watcher)
        else:
            prepared = _for_copy(spec, plan, watcher)
        if prepared.loras:
            raise UserError(
                f"{plan.weights.source} has an adapter of its own, so the two make no one file.",
                "Scan them as they are: run `loopscan scan` with the same adapter and --base.",
            )
        if _around(plan.weights):
            watcher.notice(
                "Ollama's system prompt, messages and template are not part of the GGUF."
            )
        gguf, is_ours = Path(prepared.gguf), plan.onto_gguf or plan.conversion
        keys = base_keys(gguf, base) if is_ours and (base := base_of()) else {}
        destination.copy(gguf, out, watcher, with_texts(gguf, keys) if keys else (b"", 0))
        if not keys:
            return prepared.info
        digest = hashes.of_file(out, watcher)
        return replace(prepared.info, gguf_sha256=digest, gguf_bytes=out.stat().st_size)


@contextlib.contextmanager
def told_to_user() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.",
            "Check the path, its permissions and the room on its disk.",
        ) from None


def _as_they_lie(spec: ModelSpec, plan: Plan, watcher: Watcher) -> tuple[Files, Files | None]:
    model, name = plan.model, pinned(plan.model.source, plan.model.revision)
    if plan.onto_gguf or (plan.conversion and plan.conversion.foreign):
        return _as_gguf(plan, name, watcher)
    if plan.base:
        base_name = pinned(plan.base.source, plan.base.revision)
        base = Files(name=base_name, folder=str(plan.base.folder))
        return replace(base, name=name, adapter=str(model.folder)), base
    if plan.conversion:
        return Files(name=name, folder=str(model.folder)), None
    if prepare.checked_headers(model)[0].is_lora:
        base, _ = locate(base_spec(spec, plan.model), watcher)
        return replace(base, name=name, loras=(*base.loras, str(model.first))), base
    bare = Files(name=name + BARE, gguf=tuple(map(str, model.parts)))
    whole = replace(bare, name=name, loras=tuple(map(str, model.loras)), around=_around(model))
    return whole, bare if model.loras else None


def _for_scan(spec: ModelSpec, plan: Plan, watcher: Watcher) -> Prepared:
    _announce(plan, watcher)
    _check_memory(plan, watcher)
    _download(plan, watcher)
    if plan.onto_gguf:
        return prepare.onto_gguf(plan.model, _under(plan, watcher), watcher, whole=False)
    if plan.conversion:
        return prepare.converted(plan, plan.conversion, watcher)
    headers = prepare.checked_headers(plan.model)
    if headers[0].is_lora:
        base = obtain(base_spec(spec, plan.model), watcher)
        return prepare.over_base(plan.model, headers[0], base, watcher)
    if spec.quant and spec.quant != headers[0].quantization:
        watcher.notice(
            f"A GGUF is scanned as it is, here {headers[0].quantization}, not as {spec.quant}."
        )
    return prepare.as_it_is(plan.model, headers, watcher)


def _for_copy(spec: ModelSpec, plan: Plan, watcher: Watcher) -> Prepared:
    model = plan.model
    headers = prepare.checked_headers(model)
    if len(headers) > 1 or model.loras or headers[0].is_lora:
        raise UserError(
            f"{model.source} is already GGUF, in files that loopscan does not merge into one.",
            "Scan it as it is, with `loopscan scan`.",
        )
    if spec.quant and spec.quant != headers[0].quantization:
        raise UserError(
            f"{model.source} is already a GGUF, in {headers[0].quantization}.",
            f"For {spec.quant}, convert the safetensors model that it was made from.",
        )
    return prepare.as_it_is(model, headers, watcher)


def _under(plan: Plan, watcher: Watcher) -> Prepared:
    """The plan's whole weights as a GGUF, without its adapter."""
    if plan.conversion:
        return prepare.converted(Plan(plan.weights), plan.conversion, watcher)
    headers = prepare.checked_headers(plan.weights)
    if headers[0].is_lora:
        raise not_a_base(plan.weights)
    return prepare.as_it_is(plan.weights, headers, watcher)


def _as_gguf(plan: Plan, name: str, watcher: Watcher) -> tuple[Files, Files | None]:
    def files(name: str, prepared: Prepared) -> Files:
        parts, around = prepare.parts_of(prepared), _around(plan.weights)
        return Files(name=name, gguf=parts, loras=prepared.loras, around=around)

    under = _under(plan, watcher)
    if not plan.base:
        return files(name, under), None
    over = prepare.onto_gguf(plan.model, under, watcher, whole=False)
    return files(name, over), files(pinned(plan.base.source, plan.base.revision), under)


def _around(model: Found) -> dict[str, str]:
    said = "\n".join(f"{message.role}: {message.content}" for message in model.messages)
    texts = {"system prompt": model.system, "template": model.go_template, "messages": said}
    return {kind: text for kind, text in texts.items() if text}


def _announce(plan: Plan, watcher: Watcher) -> None:
    if plan.conversion and plan.conversion.why:
        watcher.notice(plan.conversion.why)
    if plan.download_bytes:
        watcher.notice(plan.sentence())


def _check_memory(plan: Plan, watcher: Watcher) -> None:
    if shortage := plan.memory_shortage():
        raise shortage
    if plan.memory_bytes > (free := fit.free_memory()):
        watcher.notice(
            f"The scan needs about {decimal(plan.memory_bytes)} of memory and {decimal(free)} "
            "is free, so it may be slow until other programs are closed."
        )


def _download(plan: Plan, watcher: Watcher) -> None:
    if plan.download_bytes and (shortage := plan.disk_shortage()):
        raise shortage
    for part in plan.parts:
        part.fetch(watcher)
