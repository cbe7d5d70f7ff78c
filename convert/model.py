"""What the rest of loopscan knows about a model: how it was named, and what was made of it."""

from collections.abc import Callable
from typing import Literal, get_args

from msgspec import Struct

Quant = Literal["BF16", "F16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0"]
# What a converter writes. The others are quantized from F16.
Half = Literal["BF16", "F16"]
# Ends the name of the weights under an Ollama model's adapter, which have no name of their own.
BARE = " without its adapter"


class Call(Struct, frozen=True):
    name: str  # the tool's
    arguments: str  # a JSON object, as text


class Message(Struct, frozen=True, omit_defaults=True):
    role: str  # "system", "user", "assistant", or "tool" for the result of the call before it
    content: str
    calls: tuple[Call, ...] = ()


class ModelSpec(Struct, frozen=True, kw_only=True):
    """A model as the user named it."""

    source: str
    base: str | None = None
    quant: Quant | None = None
    offline: bool = False
    converter: str | None = None  # llama.cpp's folder, whose script is then run in place of ours
    # With no `quant`, take the same one on any processor, and not the fastest on this one.
    portable: bool = False


def half_of(quant: Quant) -> Half:
    return "BF16" if quant == "BF16" else "F16"


class ModelInfo(Struct, frozen=True, kw_only=True):
    """The identity of what was scanned: the `model` key of a report."""

    source: str
    revision: str | None = None
    quantization: str | None = None
    architecture: str | None = None
    parameters: int | None = None
    gguf_bytes: int | None = None
    base: str | None = None
    source_sha256: str | None = None
    base_sha256: str | None = None
    adapter_sha256: str | None = None
    gguf_sha256: str | None = None
    # Files and layers that came with the model and were not used, each with the reason.
    skipped: tuple[str, ...] = ()

    @property
    def converted_to(self) -> Quant | None:
        """None for a GGUF scanned as it came, which has the hash of its source or of its base."""
        originals = {self.source_sha256, self.base_sha256} - {None}
        # The source's hash of an Ollama model is that of its manifest.
        from_ollama = (self.base or self.source).startswith("ollama:")
        if not originals or self.gguf_sha256 in originals or from_ollama:
            return None
        return next((quant for quant in get_args(Quant) if quant == self.quantization), None)


class Copy(Struct, frozen=True, kw_only=True):
    """What comes with a model, and another program would put around a chat in place of ours."""

    where: str  # such as "the template named tool_use in tokenizer_config.json"
    used_by: str  # such as "llama.cpp and transformers, when a request lists tools"
    template: str | None = None  # Jinja
    go_template: str | None = None
    system: str | None = None
    messages: tuple[Message, ...] = ()


class Prepared(Struct, frozen=True, kw_only=True):
    """A model ready for llama.cpp, with whatever its store puts around the weights."""

    info: ModelInfo
    gguf: str  # an absolute path; of a split model, its first part
    loras: tuple[str, ...] = ()  # GGUF adapters, applied when the model is loaded
    system: str | None = None
    messages: tuple[Message, ...] = ()
    go_template: str | None = None  # Ollama's, which llama.cpp does not render
    copies: tuple[Copy, ...] = ()
    # Why a scan of these files cannot clear the model as its store runs it, and what can.
    doubt: str | None = None
    downloaded: bool = False  # just now


class Files(Struct, frozen=True, kw_only=True):
    """A model as it lies on disk, unconverted. Paths are absolute."""

    name: str  # names it from any working folder
    gguf: tuple[str, ...] = ()  # its parts
    folder: str | None = None  # of safetensors, if it is no GGUF
    adapter: str | None = None  # the folder of a PEFT adapter
    loras: tuple[str, ...] = ()
    around: dict[str, str] = {}  # the texts that Ollama puts around the weights, by name
    copies: tuple[Copy, ...] = ()  # every template and stored prompt that comes with it
    unread: tuple[str, ...] = ()  # such files that could not be read
    part: bool = False  # of a base: its GGUF holds only the tensors that a scan reads


class Progress(Struct, frozen=True):
    """How far a stage has come, in any unit. `total` is None when it is not known."""

    stage: Literal["download", "convert", "compare"]
    done: int
    total: int | None
    detail: str = ""


class Watcher(Struct, frozen=True):
    """Who follows a long job. `check` is called often, and raises `Stopped` to end the job."""

    progress: Callable[[Progress], None] = lambda _: None
    notice: Callable[[str], None] = lambda _: None
    check: Callable[[], None] = lambda: None
