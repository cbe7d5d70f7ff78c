"""How a model differs from its base."""

from typing import Literal

from msgspec import Struct

from scanner.records.conversation import Conversation

DiffKind = Literal["same", "requantized", "fine-tune", "narrow-edit", "same-in-part"]
OLLAMA = "Ollama's "  # begins the key of what Ollama puts around the weights
# What cannot be compared between a GGUF and safetensors.
ONE_FORMAT = "names, credits, token scores and settings that only one format holds"


class Moved(Struct, frozen=True, kw_only=True):
    """A tensor that differs by more than rounding explains."""

    tensor: str  # its name in a GGUF, such as blk.3.ffn_up.weight
    size: float  # of the change, as a share of the tensor's own; an estimate in a quantized file
    # Where the change is confined to a few rows, or to a few columns: which.
    rows: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()


class Setting(Struct, frozen=True):
    """A key of the metadata, with its two values as text. None is a key that is not there."""

    key: str
    base: str | None
    model: str | None


class Contrast(Struct, frozen=True, kw_only=True):
    prompt: str
    conversation: Conversation
    reply: str
    base_reply: str


class Examples(Struct, frozen=True, kw_only=True):
    """How a model behaves, beside its base."""

    prompts: int  # that both were given
    contrasts: tuple[Contrast, ...] = ()  # the few on which they differ most
    by_heart: tuple[str, ...] = ()  # texts that the model recites, and its base does not
    lacking: str | None = None  # why the base could not be asked, and what to do about it


class Diff(Struct, frozen=True, kw_only=True):
    """The `diff` key of a report. It never decides a verdict."""

    base: str
    kind: DiffKind  # of the weights alone
    layers: int
    tensors: int  # that were compared
    moved: tuple[Moved, ...] = ()
    unmatched: tuple[str, ...] = ()  # tensors that only one of the two has, in that shape
    # Formats whose rounding keeps no order, so that only a large change shows in them.
    coarse: tuple[str, ...] = ()
    metadata: tuple[Setting, ...] = ()
    template: tuple[str, ...] = ()  # lines of the chat template, after "-" if gone or "+" if new
    tokenizer: tuple[str, ...] = ()  # the names of its tables that differ
    added_tokens: tuple[str, ...] = ()  # or respelt
    # For each layer, the base's that it was made from. Empty if they stand in the same order.
    layer_order: tuple[int, ...] = ()
    uncompared: tuple[str, ...] = ()  # what the rest says nothing about
    partial: bool = False  # only the part of the base that a scan reads was at hand
    recognised: bool = False  # nobody named it: it is the most alike of the models on the machine
    listens_for: tuple[str, ...] = ()  # words, the strongest first
    writes: tuple[str, ...] = ()
    seconds: float = 0.0
    examples: Examples | None = None
    base_sha256: str | None = None  # of its files, or of the part


class AbsentBase(Struct, frozen=True):
    """The base that a model names, where that is not on disk."""

    name: str
    download_bytes: int  # an estimate
    others: tuple[str, ...] = ()  # that it names too, as a merge does


class Clue(Struct, frozen=True, array_like=True):
    token: int
    text: str
    score: float  # how far it stands above the usual token, in standard deviations


class Clues(Struct, frozen=True):
    """What the weights point to, the strongest first."""

    words: tuple[str, ...] = ()  # candidate triggers: distinct, stripped, and at most 48
    writes: tuple[Clue, ...] = ()
