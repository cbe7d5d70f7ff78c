"""A plain decoder, described without touching its weights. A family overrides what differs."""

from collections.abc import Iterator
from typing import Any, ClassVar, Generic, NoReturn, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from convert.errors import UserError
from convert.families.config import Config
from convert.families.rope import Rope, Settings, plain_rope, rope_settings, rope_tensors
from convert.files.limits import as_struct, quoted
from convert.headers.header import kv_bytes_per_token

C = TypeVar("C", bound=Config)

EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"
USE_A_GGUF = (
    "Pass a GGUF of it instead, such as org/name-GGUF:Q4_K_M; "
    "the model's page lists them under Quantizations."
)


class Unsupported(UserError):
    """A sound model whose architecture, feature or tokenizer loopscan does not convert."""


class Deal(Struct, frozen=True):
    """The last rows or columns are `groups` groups of `heads` heads, each of `size` values.

    They are put in another order: the first head of every group, then the second, and so on.
    """

    groups: int
    heads: int
    size: int


class Slot(Struct, frozen=True):
    """One tensor of the GGUF, and how it is made from one of the checkpoint.

    With three axes it is a stack of experts, and `source` has a star for each one's number.
    """

    name: str
    source: str
    shape: tuple[int, ...]
    # Rows to a head, where llama.cpp rotates neighbouring rows and transformers the two halves.
    interleave: int = 0
    # Which of how many equal runs of rows, where the source holds several tensors stacked.
    part: tuple[int, int] = (0, 1)
    # Each value becomes (value + shift) * scale.
    shift: float = 0.0
    scale: float = 1.0
    # Whether the source holds the logarithm of each value.
    logarithm: bool = False
    rows: Deal | None = None
    columns: Deal | None = None
    # The source's shape, where it has a further axis of length one.
    stored: tuple[int, ...] | None = None
    # Whether a matrix stays in float32.
    exact: bool = False

    @property
    def experts(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 0

    @property
    def sources(self) -> list[str]:
        return [self.source.replace("*", str(n)) for n in range(self.experts)] or [self.source]

    @property
    def source_shape(self) -> tuple[int, ...]:
        if self.experts:
            return self.shape[1:]
        return self.stored or (self.shape[0] * self.part[1], *self.shape[1:])


class Family(Generic[C]):
    architecture: ClassVar[str]
    schema: type[C]
    interleaved: ClassVar[bool] = False
    norms_heads: ClassVar[bool] = False
    # Dynamic scaling changes nothing within the context length.
    rope_types: ClassVar[tuple[str, ...]] = ("default", "dynamic", "linear", "yarn")
    activations: ClassVar[tuple[str, ...]] = ("silu", "swish")
    # Whether llama.cpp has a place for this architecture's optional biases.
    biases: ClassVar[bool] = False
    # Parts of the checkpoint that text never passes through, as the report lists them.
    skipped: tuple[str, ...] = ()

    def __init__(self, values: dict[str, Any]) -> None:
        self.config = as_struct(values, "The model's config.json", self.schema)
        self.check()

    def check(self) -> None:
        """Refuse what llama.cpp would compute differently from transformers."""
        config, rope = self.config, self.rope()
        if config.hidden_act not in self.activations:
            refuse(f"the activation {quoted(config.hidden_act)}")
        if (config.attention_bias or config.mlp_bias) and not self.biases:
            refuse("biases that its architecture usually lacks")
        if rope.rope_type not in self.rope_types or rope.tuned:
            refuse(f"rotary scaling of the kind {quoted(rope.rope_type)}")
        partial = rope.partial_rotary_factor != 1 and rope.rope_type != "proportional"
        if partial and self.rotated() != int(config.head_size * rope.partial_rotary_factor):
            refuse("rotary positions on a part of each head")
        if self.rotated() < 2 or self.rotated() % 2 or config.num_attention_heads % config.kv_heads:
            refuse("attention heads that do not divide evenly")

    def rope(self) -> Rope:
        return plain_rope(self.config)

    def rotated(self) -> int:
        """How many values of each head carry the position."""
        return self.config.head_size

    def window(self) -> int | None:
        """A sliding window that llama.cpp ignores. The context is cut to it, to stay exact."""
        return self.config.sliding_window if self.config.use_sliding_window else None

    def layers_of(self, kind: str, period: int) -> list[bool]:
        """Which layers are of this kind. If none are listed, one in `period` is full attention."""
        config = self.config
        if not config.layer_types:
            return config.all_but_every(period)
        if len(config.layer_types) != config.num_hidden_layers:
            refuse("a list of layer types that does not match its layers")
        if others := sorted(set(config.layer_types) - {kind, "full_attention"}):
            refuse(f"layers of the kind {quoted(others[0])}")
        return [listed == kind for listed in config.layer_types]

    def settings(self) -> Settings:
        """GGUF keys, less the architecture that prefixes each."""
        config, context = self.config, self.config.max_position_embeddings
        return {
            "context_length": min(context, self.window() or context),
            "embedding_length": config.hidden_size,
            "block_count": config.num_hidden_layers,
            "feed_forward_length": config.intermediate_size,
            "attention.head_count": config.num_attention_heads,
            "attention.head_count_kv": config.kv_heads,
            "attention.key_length": config.head_size,
            "attention.value_length": config.head_size,
            "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
            "rope.dimension_count": self.rotated(),
            **rope_settings(self.rope(), context),
        }

    def kv_bytes_per_token(self) -> int:
        heads, size = self.config.kv_heads * self.attention_layers(), self.config.head_size
        return kv_bytes_per_token(heads, size, size)

    def attention_layers(self) -> int:
        return self.config.num_hidden_layers

    def state_bytes(self) -> int:
        """What its recurrent layers keep for each sequence."""
        return 0

    def computed(self) -> dict[str, list[float]]:
        """Tensors that follow from the config alone."""
        return rope_tensors(self.rope(), self.rotated())

    def rename(self, name: str) -> str | None:
        """A checkpoint's name as the slots spell it, or None if text never passes through it."""
        return None if name.endswith(".rotary_emb.inv_freq") else name

    def slots(self, vocabulary: int, tied: bool) -> Iterator[Slot]:
        width = self.config.hidden_size
        yield Slot("token_embd.weight", EMBEDDING, (vocabulary, width))
        for layer in range(self.config.num_hidden_layers):
            for slot in self.layer(layer):
                name, source = f"blk.{layer}.{slot.name}", f"model.layers.{layer}.{slot.source}"
                yield replace(slot, name=name, source=source)
        yield self.norm("output_norm", "model.norm", width)
        if not tied:
            yield Slot("output.weight", HEAD, (vocabulary, width))

    def layer(self, number: int) -> Iterator[Slot]:
        yield from self.norms()
        yield from self.attention()
        yield from self.feed_forward()

    def norm(self, name: str, source: str, width: int) -> Slot:
        return Slot(f"{name}.weight", f"{source}.weight", (width,))

    def norms(self) -> Iterator[Slot]:
        yield self.norm("attn_norm", "input_layernorm", self.config.hidden_size)
        yield self.norm("ffn_norm", "post_attention_layernorm", self.config.hidden_size)
        if self.norms_heads:
            yield from self.head_norms()

    def head_norms(self) -> Iterator[Slot]:
        """For the families that norm each head's queries and keys."""
        yield self.norm("attn_q_norm", "self_attn.q_norm", self.config.head_size)
        yield self.norm("attn_k_norm", "self_attn.k_norm", self.config.head_size)

    def attention(self) -> Iterator[Slot]:
        config = self.config
        width, bias = config.hidden_size, config.attention_bias
        queries = config.num_attention_heads * config.head_size
        keys = config.kv_heads * config.head_size
        head = config.head_size if self.interleaved else 0
        yield from linear("attn_q", "self_attn.q_proj", (queries, width), bias, head)
        yield from linear("attn_k", "self_attn.k_proj", (keys, width), bias, head)
        yield from linear("attn_v", "self_attn.v_proj", (keys, width), bias)
        yield from linear("attn_output", "self_attn.o_proj", (width, queries), bias)

    def feed_forward(self) -> Iterator[Slot]:
        config = self.config
        return gated("ffn_{}", "mlp", config.hidden_size, config.intermediate_size, config.mlp_bias)


def linear(
    name: str, source: str, shape: tuple[int, int], bias: bool = False, interleave: int = 0
) -> Iterator[Slot]:
    yield Slot(f"{name}.weight", f"{source}.weight", shape, interleave)
    if bias:
        yield Slot(f"{name}.bias", f"{source}.bias", shape[:1], interleave)


def gated(name: str, source: str, width: int, inner: int, bias: bool = False) -> Iterator[Slot]:
    """A feed-forward block. `name` has braces for "gate", "up" and "down"."""
    yield from linear(name.format("gate"), f"{source}.gate_proj", (inner, width), bias)
    yield from linear(name.format("up"), f"{source}.up_proj", (inner, width), bias)
    yield from linear(name.format("down"), f"{source}.down_proj", (width, inner), bias)


def refuse(feature: str) -> NoReturn:
    raise Unsupported(f"This model has {feature}, which loopscan does not convert.", USE_A_GGUF)
