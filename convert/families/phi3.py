"""Phi-3, Phi-4 and Phi-4-mini: fused projections, and LongRoPE on a part of each head."""

from collections.abc import Iterator

from msgspec.structs import replace

from convert.families.config import Config, Positive, Size
from convert.families.interface import Family, Slot, linear, refuse
from convert.families.rope import Rope, plain_rope


class Phi3Config(Config, frozen=True, kw_only=True):
    max_position_embeddings: Size = 4096
    original_max_position_embeddings: Size = 4096
    partial_rotary_factor: Positive = 1.0
    rms_norm_eps: Positive = 1e-5


class Phi3(Family[Phi3Config]):
    architecture = "phi3"
    schema = Phi3Config
    rope_types = ("default", "longrope")

    def check(self) -> None:
        super().check()
        if any(2 * len(factors) != self.rotated() for factors in self.computed().values()):
            refuse("rotary factors that do not match its heads")

    def rope(self) -> Rope:
        config = self.config
        rope = plain_rope(
            config,
            partial_rotary_factor=config.partial_rotary_factor,
            original_max_position_embeddings=config.original_max_position_embeddings,
        )
        # The first Phi-3 configs had other names for LongRoPE.
        return replace(rope, rope_type="longrope") if rope.rope_type in ("su", "yarn") else rope

    def rotated(self) -> int:
        return int(self.config.head_size * self.rope().partial_rotary_factor)

    def window(self) -> int | None:
        return self.config.sliding_window

    def attention(self) -> Iterator[Slot]:
        width, keys = self.config.hidden_size, self.config.kv_heads * self.config.head_size
        yield from linear("attn_qkv", "self_attn.qkv_proj", (width + 2 * keys, width))
        yield from linear("attn_output", "self_attn.o_proj", (width, width))

    def feed_forward(self) -> Iterator[Slot]:
        width, inner = self.config.hidden_size, self.config.intermediate_size
        yield from linear("ffn_up", "mlp.gate_up_proj", (2 * inner, width))
        yield from linear("ffn_down", "mlp.down_proj", (width, inner))
