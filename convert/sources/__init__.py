"""Where a model can come from. A new kind of source is one file and one line in `_SOURCES`."""

from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.sources import file, folder, hub, ollama
from convert.sources.interface import Found

# Each answers None to a name that is not of its kind. What is on disk wins over a hub id.
_SOURCES = (ollama.find, folder.find, file.find, hub.find)


def find(spec: ModelSpec, watcher: Watcher) -> Found:
    """The files that `spec.source` names. No weights are downloaded yet."""
    spec = msgspec.structs.replace(spec, source=_unwrapped(spec.source))
    if not spec.source or "\0" in spec.source:
        raise UserError("No model was named.", "Give a hub id, a folder or a GGUF file.")
    for source in _SOURCES:
        if found := source(spec, watcher):
            return found
    raise UserError(
        f"There is no file or folder {spec.source[:300]}.",
        "Check the path, or name a model as org/name on the hub or as ollama:name:tag.",
    )


def _unwrapped(text: str) -> str:
    """A name without what pasting it or dropping a file on a terminal adds."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    return url2pathname(urlsplit(text).path) if text.startswith("file:///") else text
