"""Where a model can come from. A new kind of source is one file and one line in `_SOURCES`."""

from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.sources import file, folder, hub, ollama, paths
from convert.sources.interface import Found

# Each answers None to a name that is not of its kind. What is on disk wins over a hub id.
_SOURCES = (ollama.find, folder.find, file.find, hub.find)


def find(spec: ModelSpec, watcher: Watcher) -> Found:
    """The files that `spec.source` names. No weights are downloaded yet."""
    spec = msgspec.structs.replace(spec, source=_unwrapped(spec.source))
    if not spec.source or "\0" in spec.source:
        raise UserError("No model was named.", "Give a hub id, a folder or a GGUF file.")
    # Ollama's name for a model, without the prefix, counts only where it names nothing else.
    namesake = ollama.namesake(spec.source)
    try:
        found = _first(spec, watcher)
    except UserError as error:
        if not namesake:
            raise
        if paths.existing(spec.source):
            raise UserError(error.problem, f"{error.next_step} {also_held(namesake)}") from None
        watcher.notice(
            f"Using Ollama's model {namesake}, since the hub gives none. {error.problem}"
        )
        found = None
    if found and namesake and found.source != namesake:
        watcher.notice(f"{spec.source} is taken to be {found.source}. {also_held(namesake)}")
    if not found and namesake:
        found = _first(msgspec.structs.replace(spec, source=namesake), watcher)
    if found:
        return found
    raise UserError(
        f"There is no file or folder {spec.source[:300]}, and Ollama has no model of that name.",
        ollama.other_tags(spec.source)
        or "Check the path, or name a model as org/name on the hub or as `ollama list` shows it.",
    )


def also_held(namesake: str) -> str:
    return f"Ollama holds a model of that name too; for that one, name {namesake}."


def _first(spec: ModelSpec, watcher: Watcher) -> Found | None:
    return next(filter(None, (source(spec, watcher) for source in _SOURCES)), None)


def _unwrapped(text: str) -> str:
    """A name without what pasting it or dropping a file on a terminal adds."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    return url2pathname(urlsplit(text).path) if text.startswith("file:///") else text
