"""Make files that are on disk ready for llama.cpp, and record exactly which bytes they were."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from convert.conversion import build
from convert.conversion.converter import run_script
from convert.errors import UserError
from convert.families.interface import Unsupported
from convert.files import hashes
from convert.files.limits import file_size
from convert.headers.header import Header, read_header, read_layout
from convert.model import ModelInfo, Prepared, Watcher, half_of
from convert.obtaining import cache, fit
from convert.obtaining.choice import BY_CONVERTER
from convert.obtaining.copies import with_copies
from convert.obtaining.plan import Conversion, Plan, with_routes
from convert.obtaining.writing import check_kind
from convert.sources import gguf_names
from convert.sources.interface import Found, pinned
from convert.sources.ollama_server import PREFIX, WITH_ADAPTER, advice

# 128 bits, so that no author can make a harmless and a backdoored model share an entry.
_KEY_DIGITS = 32


def converted(plan: Plan, conversion: Conversion, watcher: Watcher) -> Prepared:
    model, base = plan.model, plan.base
    digests = _digests(model, watcher)
    source_sha256 = hashes.combined(digests)
    base_sha256 = hashes.combined(_digests(base, watcher)) if base else None

    def make(out: Path) -> None:
        if shortage := fit.disk_shortage(conversion.disk):
            raise shortage
        if script := conversion.script:
            half = half_of(conversion.quant)
            size = fit.gguf_bytes(conversion.shape.parameters, half)
            run_script(script, model.files, half, size, build.intermediate_of(out), watcher)
            build.build_gguf(None, None, out, conversion.quant, watcher)
            return
        if conversion.foreign:
            problem = f"{model.source} was converted from other files or to another quantization."
            raise Unsupported(problem, "")
        adapter = model.folder if base else None
        build.build_gguf(plan.weights.folder, adapter, out, conversion.quant, watcher)

    by = BY_CONVERTER if conversion.foreign else ""
    key = _key(f"{conversion.quant} {source_sha256} {base_sha256}{by}")
    try:
        gguf, gguf_sha256 = cache.get_or_build(
            key, model.source + by, conversion.quant, make, watcher
        )
    except Unsupported as error:  # A tokenizer is refused only now.
        if not by and cache.stored_as(model.source + BY_CONVERTER):
            return converted(plan, replace(conversion, foreign=True), watcher)
        raise with_routes(error, plan) from None
    header = read_header(gguf)
    info = ModelInfo(
        source=model.source,
        revision=model.revision,
        quantization=conversion.quant,
        architecture=header.architecture,
        parameters=header.parameters,
        gguf_bytes=gguf.stat().st_size,
        base=pinned(base.source, base.revision) if base else None,
        source_sha256=source_sha256,
        base_sha256=base_sha256,
        adapter_sha256=digests[model.first] if base else None,
        gguf_sha256=gguf_sha256,
        skipped=skipped_of(model, base) + conversion.shape.skipped,
    )
    return with_copies(Prepared(info=info, gguf=str(gguf)), model, base)


def checked_headers(model: Found) -> list[Header]:
    """The header of each part of a GGUF, once all its parts and adapters are known to be whole."""
    try:
        headers = [read_header(path) for path in model.parts]
        for lora in model.loras:
            _check_lora(read_header(lora), headers[0].architecture, str(lora), model.source)
    except UserError as error:
        if model.manifest:
            raise UserError(error.problem, advice(model.source)) from None
        raise
    check_kind(model, headers[0])
    if (count := headers[0].split_count) != len(headers):
        raise UserError(
            f"{model.first} is a model in {count} parts, but its name gives {len(headers)}.",
            "Keep the parts in one folder, under names that end like -00001-of-00003.gguf.",
        )
    return headers


def as_it_is(model: Found, headers: list[Header], watcher: Watcher) -> Prepared:
    digests, prepared = _digests(model, watcher), described(model, headers)
    loras = {path: digests[path] for path in model.loras}
    info = replace(
        prepared.info,
        source_sha256=hash_of_source(model, digests, watcher),
        adapter_sha256=hashes.combined(loras) if loras else None,
        gguf_sha256=hashes.combined({path: digests[path] for path in model.parts}),
    )
    return with_copies(replace(prepared, info=info), model)


def hash_of_source(model: Found, digests: dict[Path, str], watcher: Watcher) -> str:
    """Ollama's manifest holds the hash of each layer."""
    return hashes.of_file(model.manifest, watcher) if model.manifest else hashes.combined(digests)


def described(model: Found, headers: list[Header]) -> Prepared:
    """A GGUF as far as its headers and its store tell, with no hashes and no copies."""
    info = ModelInfo(
        source=model.source,
        revision=model.revision,
        quantization=headers[0].quantization,
        architecture=headers[0].architecture,
        parameters=sum(header.parameters or 0 for header in headers),
        gguf_bytes=sum(model.files[path] for path in model.parts),
        skipped=model.skipped,
    )
    return Prepared(
        info=info,
        gguf=str(model.first),
        loras=tuple(map(str, model.loras)),
        system=model.system,
        messages=model.messages,
        go_template=model.go_template,
        doubt=model.doubt,
    )


def over_base(lora: Found, header: Header, base: Prepared, watcher: Watcher) -> Prepared:
    """A GGUF LoRA, which llama.cpp applies to its base at load time."""
    _check_lora(header, base.info.architecture, lora.source, base.info.source)
    sha256 = hashes.combined(_digests(lora, watcher))
    prepared = adapted(base, lora, sha256, sha256)
    return with_copies(replace(prepared, loras=(*base.loras, str(lora.first))), lora)


def onto_gguf(adapter: Found, base: Prepared, watcher: Watcher, *, whole: bool) -> Prepared:
    """A PEFT adapter as a LoRA for llama.cpp, over its base; or with `whole`, in one file."""
    digests = _digests(adapter, watcher)
    sha256 = hashes.combined(digests)

    def made(part: build.Part) -> tuple[Path, str]:
        def make(out: Path) -> None:
            parts = list(map(Path, parts_of(base)))
            build.run(build.OntoGguf(parts, adapter.folder, out, part), watcher)

        label = "LoRA" if part == "lora" else base.info.quantization or ""
        key = _key(f"{part} {sha256} {base.info.gguf_sha256}")
        return cache.get_or_build(key, adapter.source, label, make, watcher)

    prepared = adapted(base, adapter, sha256, digests[adapter.first])
    patches = whole
    if not whole:
        lora, _ = made("lora")
        keys, factors = read_layout(lora)
        patches = bool(keys[build.PATCHES_KEY])
        prepared = replace(prepared, loras=(*base.loras, str(lora)) if factors else base.loras)
    if patches:
        gguf, digest = made("whole" if whole else "patched")
        info = replace(prepared.info, gguf_sha256=digest, gguf_bytes=gguf.stat().st_size)
        prepared = replace(prepared, info=info, gguf=str(gguf))
    return with_copies(prepared, adapter, base)


def parts_of(model: Prepared) -> tuple[str, ...]:
    first = Path(model.gguf)
    return tuple(str(first.with_name(name)) for name in gguf_names.parts(first.name))


def adapted(
    base: Prepared, adapter: Found, sha256: str | None = None, weights_sha256: str | None = None
) -> Prepared:
    """The base under its adapter's name."""
    info = replace(
        base.info,
        source=adapter.source,
        revision=adapter.revision,
        base=pinned(base.info.source, base.info.revision),
        source_sha256=sha256,
        base_sha256=base.info.source_sha256,
        adapter_sha256=weights_sha256,
        skipped=adapter.skipped + _of_base(base.info.skipped),
    )
    doubt = base.doubt
    if doubt and base.info.source.startswith(PREFIX):  # its command would scan the base alone
        doubt = f"Ollama runs the base otherwise than llama.cpp. To clear this one, {WITH_ADAPTER}."
    return replace(base, info=info, doubt=doubt)


def _key(recipe: str) -> str:
    return hashlib.sha256(f"{build.FORMAT} {recipe}".encode()).hexdigest()[:_KEY_DIGITS]


def _check_lora(header: Header, architecture: str | None, lora: str, base: str) -> None:
    if not header.is_lora or header.architecture != architecture:
        raise UserError(
            f"{lora} is not a LoRA for {base}, whose architecture is {architecture}.",
            "Pair the adapter with the model that it was trained on.",
        )


def _digests(model: Found, watcher: Watcher) -> dict[Path, str]:
    file_size(model.first, "the model's weights")  # names an LFS pointer before any long work
    digests = hashes.of_files(model.files, watcher)
    for path, promised in model.digests.items():
        # It is not ours to overwrite, and a changed file may be the very thing to look into.
        if digests[path] != promised:
            raise UserError(
                f"{path.name} of {model.source} does not have the checksum that its store gives.",
                f"Delete {path.resolve()} and download the model again, "
                "or name the file's path to scan it as it is.",
            )
    return digests


def skipped_of(model: Found, base: Found | None) -> tuple[str, ...]:
    if base is None:
        return model.skipped
    if base.folder != model.folder:
        return model.skipped + _of_base(base.skipped)
    return tuple(line for line in model.skipped if line in base.skipped)


def _of_base(skipped: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"the base's {line}" for line in skipped)
