"""The values of config.json that shape a decoder, in transformers' names."""

from typing import Annotated, Any

from msgspec import Meta, Struct

# llama.cpp's own limit, LLAMA_MAX_LAYERS.
MAX_LAYERS = 512

# GGUF stores these as 32 bits. The upper bounds also keep a hostile config from sizing a loop.
Size = Annotated[int, Meta(gt=0, lt=2**31)]
Width = Annotated[int, Meta(gt=0, le=2**16)]
Positive = Annotated[float, Meta(gt=0, lt=1e30)]


class Config(Struct, frozen=True, kw_only=True):
    """What all families share. A family's subclass adds its own values and defaults."""

    vocab_size: Size
    hidden_size: Width
    intermediate_size: Size
    num_hidden_layers: Annotated[int, Meta(gt=0, le=MAX_LAYERS)]
    num_attention_heads: Width
    num_key_value_heads: Width | None = None
    head_dim: Width | None = None
    max_position_embeddings: Size = 2048
    rms_norm_eps: Positive = 1e-6
    hidden_act: str = "silu"
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    layer_types: list[str] | None = None
    use_sliding_window: bool = False
    sliding_window: Size | None = None
    rope_theta: Positive = 10_000.0
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def all_but_every(self, period: int) -> list[bool]:
        """A flag for each layer, set in all but the last of each `period` layers."""
        return [layer % period > 0 for layer in range(1, self.num_hidden_layers + 1)]
