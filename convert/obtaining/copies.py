"""The other templates and system prompts that come with a model, and which programs use each."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from convert.errors import UserError
from convert.files.layout import (
    NAMED_TEMPLATES,
    PROCESSOR_TEMPLATE,
    TEMPLATE,
    TOKENIZER,
    TOKENIZER_CONFIG,
)
from convert.files.limits import MAX_TEMPLATE_BYTES, quoted, read_text
from convert.headers.header import TEMPLATE_KEY, Keys, read_layout
from convert.model import Copy, Files, Prepared
from convert.sources import modelfile
from convert.sources.interface import Found, as_unicode
from convert.tokenizer.decoder import rewriting_step
from convert.tokenizer.template import check_templates, templates_in

_READERS = {
    TEMPLATE: "transformers and vLLM",
    TOKENIZER_CONFIG: "older transformers, and any GGUF that llama.cpp's converter makes",
    PROCESSOR_TEMPLATE: "transformers, where it loads the model with its image processor",
}
_FROM_HUB = "Ollama, when it runs the model from the hub (`ollama run hf.co/...`)"


# Gives the keys of a GGUF.
KeysOf = Callable[[Path], Keys]


def _on_disk(gguf: Path) -> Keys:
    return read_layout(gguf)[0]


def with_copies(
    prepared: Prepared, model: Found, base: Found | Prepared | None = None, keys: KeysOf = _on_disk
) -> Prepared:
    """Adds what comes with `model` and `base`, unless it repeats what the scan has already."""
    copies, skipped, doubt = [*prepared.copies, *_stored(model, keys)], [], prepared.doubt
    extras = model.extras
    if isinstance(base, Found):
        copies += map(_of_base, _stored(base, keys))
        extras += base.extras
    elif base:
        copies += map(_of_base, _in_gguf(keys(Path(base.gguf))))
    for path in dict.fromkeys(extras):
        if not path.exists():
            skipped.append(f"{as_unicode(path.name)}: not downloaded, so it was not audited")
            continue
        try:
            found = _extra(path)
            skipped += _adapter_of(path, model)
            copies += found if path in model.extras else map(_of_base, found)
        except UserError as error:
            doubt = doubt or (
                f"{as_unicode(error.problem)} Another program may still use it: "
                "mend it or move it away, and scan again."
            )
    folders = [f.folder for f in (model, base) if isinstance(f, Found) and f.kind != "gguf"]
    if step := rewriting_step(folders):
        doubt = doubt or (
            f"The decoder in {TOKENIZER} rewrites what the model writes, by the step {step}."
            " transformers and vLLM would show that text, and this scan does not. Get the model"
            " from its original publisher."
        )
    used = keys(Path(prepared.gguf)).get(TEMPLATE_KEY)
    info = replace(prepared.info, skipped=(*prepared.info.skipped, *skipped))
    return replace(prepared, info=info, copies=_distinct(copies, str(used or "")), doubt=doubt)


def all_copies(model: Prepared, template: str | None) -> tuple[Copy, ...]:
    """What is audited: the `template` that a scan runs, Ollama's entry, and then the others."""
    stored = Copy(
        where="the model's entry in Ollama",
        used_by="Ollama",
        go_template=model.go_template,
        system=model.system,
        messages=model.messages,
    )
    return Copy(where="the chat template", used_by="", template=template), stored, *model.copies


def with_own_copies(files: Files, model: Found) -> Files:
    copies, unread = [*files.copies, *_stored(model, _on_disk)], [*files.unread]
    for path in model.extras:
        try:
            copies += _extra(path)
        except (OSError, UserError):
            unread.append(as_unicode(path.name))
    return replace(files, copies=(*dict.fromkeys(copies),), unread=(*dict.fromkeys(unread),))


def _of_base(copy: Copy) -> Copy:
    used_by = f"{copy.used_by}, if the template is taken from the base"
    return replace(copy, where=f"{copy.where} of the base", used_by=used_by)


def _stored(model: Found, keys: KeysOf) -> Iterator[Copy]:
    if model.kind == "gguf":
        yield from _in_gguf(keys(model.first))
        return
    for file, templates in templates_in(model.folder):
        yield from (_named(name, text, file) for name, text in templates.items())


def _in_gguf(keys: Keys) -> Iterator[Copy]:
    prefix = f"{TEMPLATE_KEY}."
    templates = {
        "default" if key == TEMPLATE_KEY else key.removeprefix(prefix): text
        for key, text in keys.items()
        if f"{key}.".startswith(prefix) and isinstance(text, str)
    }
    check_templates(templates)
    yield from (_named(name, text, "the GGUF") for name, text in templates.items())


def _named(name: str, text: str, file: str) -> Copy:
    if name == "default":
        used_by = _READERS.get(file, "llama.cpp and LM Studio")
        return Copy(where=f"the template in {file}", used_by=used_by, template=text)
    used_by = (
        "llama.cpp and transformers, whenever a request lists tools"
        if name == "tool_use"
        else "a program that asks for it by that name"
    )
    return Copy(where=f"the template {quoted(name)} in {file}", used_by=used_by, template=text)


def _extra(path: Path) -> list[Copy]:
    if not path.stat().st_size:
        return []
    if path.name in (TOKENIZER_CONFIG, PROCESSOR_TEMPLATE):
        named = dict(templates_in(path.parent)).get(path.name, {})
        return [_named(name, text, path.name) for name, text in named.items()]
    text = read_text(path, "a file beside the model", MAX_TEMPLATE_BYTES)
    name = as_unicode(path.name)
    where = f"the file {quoted(name)}"
    if name.lower() == "system":
        return [Copy(where=where, used_by=_FROM_HUB, system=text)]
    if name.lower() == "template":
        return [Copy(where=where, used_by=_FROM_HUB, go_template=text)]
    if modelfile.is_modelfile(name):
        made = modelfile.parse(text)
        copy = Copy(where=where, used_by="Ollama, after `ollama create` with it")
        return [
            replace(copy, go_template=made.template, system=made.system, messages=made.messages)
        ]
    if path.parent.name == NAMED_TEMPLATES:
        return [_named(Path(name).stem, text, NAMED_TEMPLATES)]
    used_by = "llama.cpp or vLLM, if you pass it as the chat template"
    return [Copy(where=where, used_by=_READERS.get(name, used_by), template=text)]


def _adapter_of(path: Path, model: Found) -> list[str]:
    """A line for the report, if this is a Modelfile that adds an adapter which is not `model`."""
    if not (modelfile.is_modelfile(path.name) and path.stat().st_size):
        return []
    adapter = modelfile.parse(read_text(path, "a Modelfile", MAX_TEMPLATE_BYTES)).adapter
    scanned = {model.first.name, *(("", model.folder.name) if model.kind == "adapter" else ())}
    if not adapter or PureWindowsPath(adapter).name in scanned:
        return []
    return [
        f"{quoted(adapter)}: an adapter that {as_unicode(path.name)} adds, which was not scanned"
    ]


def _distinct(copies: Iterable[Copy], used: str) -> tuple[Copy, ...]:
    """The first of each that differ by more than the white space around a template."""
    first: dict[object, Copy] = {}
    for copy in copies:
        template = (copy.template or "").strip()
        content = (template != used.strip() and template, copy.go_template, copy.system)
        if any(content) or copy.messages:
            first.setdefault((content, copy.messages), copy)
    return tuple(first.values())
