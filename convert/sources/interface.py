"""What each kind of source answers with."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from convert.errors import UserError
from convert.model import Message, Quant, Watcher

Kind = Literal["weights", "adapter", "gguf"]


def as_unicode(name: str) -> str:
    """A file's name, which may be any bytes, as text that can be printed and stored."""
    return name.encode(errors="replace").decode()


def pinned(source: str, revision: str | None) -> str:
    return f"{source}@{revision}" if revision else source


class Found(Struct, frozen=True, kw_only=True):
    """The files of one model. Its config is on disk already; the rest may be yet to `fetch`."""

    source: str  # names the same model from any working folder
    revision: str | None = None
    kind: Kind
    # Every file that is used, with its size. The weights come first, and in their order.
    files: Mapping[Path, int]
    # Further templates and system prompts, which are audited but are no part of its identity.
    extras: tuple[Path, ...] = ()
    skipped: tuple[str, ...] = ()
    fetch: Callable[[Watcher], None] = lambda _: None
    # The SHA-256 that the store itself gives for a file.
    digests: Mapping[Path, str] = {}
    # Of a GGUF that is not downloaded yet, the quantization that its name claims.
    tag: str | None = None
    # Of weights to convert, the quantization that was asked for after a colon.
    quant: Quant | None = None
    # Of an adapter, the name of a file that stands for the full weights lying beside it.
    beside: str | None = None
    # What Ollama puts around the weights.
    manifest: Path | None = None
    loras: tuple[Path, ...] = ()
    system: str | None = None
    messages: tuple[Message, ...] = ()
    go_template: str | None = None
    doubt: str | None = None  # as in `Prepared`

    def __post_init__(self) -> None:
        if self.source != (shown := as_unicode(self.source)):
            raise UserError(
                f"The path {shown} is not valid Unicode, so a report could not name it.",
                "Rename the file or folder.",
            )

    @property
    def first(self) -> Path:
        return next(iter(self.files))

    @property
    def parts(self) -> list[Path]:
        """Of a GGUF, the files that hold its weights."""
        return [self.first] if self.manifest else list(self.files)

    @property
    def folder(self) -> Path:
        return self.first.parent

    @property
    def missing(self) -> dict[Path, int]:
        return {path: size for path, size in self.files.items() if not path.exists()}


class Stored(Struct, frozen=True):
    """A model seen in a store, without a look inside its files."""

    name: str
    found: Found
