"""Qwen 3 with a mixture of experts in place of each feed-forward block."""

from collections.abc import Iterator

from convert.families.config import Config, Size, Width
from convert.families.experts import Count, Experts
from convert.families.interface import Family, Slot, refuse
from convert.families.rope import Settings


class Qwen3MoeConfig(Config, frozen=True, kw_only=True):
    num_key_value_heads: Width | None = 4
    max_position_embeddings: Size = 32_768
    sliding_window: Size | None = 4096
    num_experts: Count = 128
    num_local_experts: Count | None = None  # transformers 5 saves the number under this name
    num_experts_per_tok: Count = 8
    moe_intermediate_size: Size = 768
    norm_topk_prob: bool = False
    decoder_sparse_step: int = 1
    mlp_only_layers: list[int] | None = None

    @property
    def experts(self) -> Experts:
        count = self.num_local_experts or self.num_experts
        return Experts(count, self.num_experts_per_tok, self.moe_intermediate_size)


class Qwen3Moe(Family[Qwen3MoeConfig]):
    architecture = "qwen3moe"
    schema = Qwen3MoeConfig
    norms_heads = True

    def check(self) -> None:
        super().check()
        if self.config.decoder_sparse_step != 1 or self.config.mlp_only_layers:
            refuse("experts in only some of its layers")
        if not self.config.norm_topk_prob:
            refuse("experts whose shares do not add up to one")

    def settings(self) -> Settings:
        return super().settings() | self.config.experts.settings()

    def feed_forward(self) -> Iterator[Slot]:
        return self.config.experts.slots("mlp.gate", "mlp.experts", self.config.hidden_size)
