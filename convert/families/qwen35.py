"""Qwen3.5: most layers keep a state of fixed size (a gated delta net) in place of attention."""

import re
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from convert.families.config import Config, Positive, Size, Width
from convert.families.experts import Count, Experts
from convert.families.interface import Deal, Slot, gated, refuse
from convert.families.rope import Rope, Settings, plain_rope
from convert.families.towers import Towers

_DRAFTING = re.compile(r"(^|\.)mtp\.")
# llama.cpp norms a delta net's queries and keys with the model's epsilon, where transformers has
# 1e-6 built in. Published models set just that; up to ten times it is lost in rounding.
_MAX_EPSILON = 1e-5
_STATE_VALUE_BYTES = 4


class Qwen35Config(Config, frozen=True, kw_only=True):
    num_key_value_heads: Width | None = 4
    head_dim: Width | None = 256
    max_position_embeddings: Size = 32_768
    partial_rotary_factor: Positive = 0.25
    full_attention_interval: Size = 4
    linear_conv_kernel_dim: Width = 4
    linear_key_head_dim: Width = 128
    linear_value_head_dim: Width = 128
    linear_num_key_heads: Width = 16
    linear_num_value_heads: Width = 32


class Qwen35MoeConfig(Qwen35Config, frozen=True, kw_only=True):
    intermediate_size: Size = 512  # never read: its configs have none
    num_key_value_heads: Width | None = 2
    num_experts: Count = 256
    num_experts_per_tok: Count = 8
    moe_intermediate_size: Size = 512
    shared_expert_intermediate_size: Size = 512

    @property
    def experts(self) -> Experts:
        return Experts(self.num_experts, self.num_experts_per_tok, self.moe_intermediate_size)


C = TypeVar("C", bound=Qwen35Config)


class _Hybrid(Towers[C], Generic[C]):
    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(values)
        self.skipped += (
            "Layers that guess tokens ahead (MTP), if it has any: they only speed a reply up.",
        )

    def check(self) -> None:
        super().check()
        config = self.config
        if config.linear_key_head_dim != config.linear_value_head_dim:
            refuse("linear attention whose keys and values differ in size")
        if config.linear_num_value_heads % config.linear_num_key_heads:
            refuse("attention heads that do not divide evenly")
        if config.rms_norm_eps > _MAX_EPSILON:
            refuse(f"an rms_norm_eps above {_MAX_EPSILON}")
        if len(set(self._recurrent_layers())) == 1:
            refuse("layers of only one of its two kinds")

    def rope(self) -> Rope:
        return plain_rope(self.config, partial_rotary_factor=self.config.partial_rotary_factor)

    def rotated(self) -> int:
        return int(self.config.head_size * self.rope().partial_rotary_factor)

    def settings(self) -> Settings:
        config, pairs = self.config, self.rotated() // 2
        return super().settings() | {
            # Shared out in turn between time, height and width, which are all the same in text.
            "rope.dimension_sections": [(pairs + 2) // 3, (pairs + 1) // 3, pairs // 3, 0],
            "full_attention_interval": self._recurrent_layers().index(False) + 1,
            "attention.recurrent_layers": self._recurrent_layers(),
            "ssm.conv_kernel": config.linear_conv_kernel_dim,
            "ssm.state_size": config.linear_key_head_dim,
            "ssm.group_count": config.linear_num_key_heads,
            "ssm.time_step_rank": config.linear_num_value_heads,
            "ssm.inner_size": config.linear_num_value_heads * config.linear_value_head_dim,
        }

    def attention_layers(self) -> int:
        return self._recurrent_layers().count(False)

    def state_bytes(self) -> int:
        config = self.config
        size, heads = config.linear_key_head_dim, config.linear_num_value_heads
        mixed = (2 * config.linear_num_key_heads + heads) * size
        values = heads * size * size + (config.linear_conv_kernel_dim - 1) * mixed
        return _STATE_VALUE_BYTES * values * sum(self._recurrent_layers())

    def rename(self, name: str) -> str | None:
        return None if _DRAFTING.search(name) else super().rename(name)

    def norm(self, name: str, source: str, width: int) -> Slot:
        return replace(super().norm(name, source, width), shift=1.0)

    def layer(self, number: int) -> Iterator[Slot]:
        width = self.config.hidden_size
        yield self.norm("attn_norm", "input_layernorm", width)
        yield self.norm("post_attention_norm", "post_attention_layernorm", width)
        yield from self._delta_net() if self._recurrent_layers()[number] else self.attention()
        yield from self.feed_forward()

    def attention(self) -> Iterator[Slot]:
        yield from self.head_norms()
        queries, *others = super().attention()
        rows, width = queries.shape
        yield replace(queries, shape=(2 * rows, width))  # each head's query, and then its gate
        yield from others

    def _delta_net(self) -> Iterator[Slot]:
        config = self.config
        width, size = config.hidden_size, config.linear_value_head_dim
        groups, heads = config.linear_num_key_heads, config.linear_num_value_heads
        values, kernel = heads * size, config.linear_conv_kernel_dim
        mixed = 2 * groups * size + values
        # transformers keeps together the value heads that share a key head; llama.cpp does not.
        by_head, by_value = Deal(groups, heads // groups, 1), Deal(groups, heads // groups, size)

        def slot(name: str, source: str, *shape: int, **how: Any) -> Slot:
            return Slot(name, f"linear_attn.{source}", shape, **how)

        yield slot("attn_qkv.weight", "in_proj_qkv.weight", mixed, width, rows=by_value)
        yield slot("attn_gate.weight", "in_proj_z.weight", values, width, rows=by_value)
        yield slot("ssm_beta.weight", "in_proj_b.weight", heads, width, rows=by_head)
        yield slot("ssm_alpha.weight", "in_proj_a.weight", heads, width, rows=by_head)
        yield slot("ssm_dt.bias", "dt_bias", heads, rows=by_head)
        yield slot("ssm_a", "A_log", heads, rows=by_head, logarithm=True, scale=-1.0)
        convolution = slot("ssm_conv1d.weight", "conv1d.weight", mixed, kernel, rows=by_value)
        yield replace(convolution, stored=(mixed, 1, kernel), exact=True)
        yield slot("ssm_norm.weight", "norm.weight", size)
        yield slot("ssm_out.weight", "out_proj.weight", width, values, columns=by_value)

    def _recurrent_layers(self) -> list[bool]:
        return self.layers_of("linear_attention", self.config.full_attention_interval)


class Qwen35(_Hybrid[Qwen35Config]):
    architecture = "qwen35"
    schema = Qwen35Config


class Qwen35Moe(_Hybrid[Qwen35MoeConfig]):
    architecture = "qwen35moe"
    schema = Qwen35MoeConfig

    def settings(self) -> Settings:
        shared = self.config.shared_expert_intermediate_size
        return {
            **super().settings(),
            **self.config.experts.settings(),
            "expert_shared_feed_forward_length": shared,
        }

    def feed_forward(self) -> Iterator[Slot]:
        config, width = self.config, self.config.hidden_size
        yield from config.experts.slots("mlp.gate", "mlp.experts", width)
        inner = config.shared_expert_intermediate_size
        yield from gated("ffn_{}_shexp", "mlp.shared_expert", width, inner)
        gate = Slot("ffn_gate_inp_shexp.weight", "mlp.shared_expert_gate.weight", (width,))
        yield replace(gate, stored=(1, width))
