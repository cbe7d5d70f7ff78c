"""Granite 3 and the dense Granite 4: Llama with four multipliers."""

from collections.abc import Iterator

from convert.families.config import Config, Positive, Size
from convert.families.interface import Family, Slot, linear, refuse
from convert.families.rope import Settings


class GraniteConfig(Config, frozen=True, kw_only=True):
    attention_multiplier: Positive = 1.0
    embedding_multiplier: Positive = 1.0
    residual_multiplier: Positive = 1.0
    logits_scaling: Positive = 1.0
    # Only the hybrid class reads these.
    num_local_experts: int = 8
    shared_intermediate_size: Size = 1024
    position_embedding_type: str | None = None


class Granite(Family[GraniteConfig]):
    architecture = "granite"
    schema = GraniteConfig
    interleaved = True
    biases = True

    def settings(self) -> Settings:
        return super().settings() | {
            "attention.scale": self.config.attention_multiplier,
            "embedding_scale": self.config.embedding_multiplier,
            "residual_scale": self.config.residual_multiplier,
            "logit_scale": self.config.logits_scaling,
        }


class DenseHybrid(Granite):
    """Dense Granite 4 declares the hybrid class, with no experts and attention in every layer."""

    def check(self) -> None:
        if self.config.num_local_experts:
            refuse("a mixture of experts")
        if not set(self.config.layer_types or ["mamba"]) <= {"attention", "full_attention"}:
            refuse("hybrid (Mamba) layers")
        super().check()

    def settings(self) -> Settings:
        return super().settings() | {
            "feed_forward_length": self.config.shared_intermediate_size,
            # llama.cpp reads this key as Granite's switch for rotary positions.
            "rope.scaling.finetuned": self.config.position_embedding_type == "rope",
        }

    def feed_forward(self) -> Iterator[Slot]:
        width, inner = self.config.hidden_size, self.config.shared_intermediate_size
        stacked = "shared_mlp.input_linear.weight"
        yield Slot("ffn_gate.weight", stacked, (inner, width), part=(0, 2))
        yield Slot("ffn_up.weight", stacked, (inner, width), part=(1, 2))
        yield from linear("ffn_down", "shared_mlp.output_linear", (width, inner))
