"""Gemma 4: wider heads in its global layers, and by size an embedding for each layer, layers that
borrow their keys and values, or experts beside each feed-forward block."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from convert.families.config import Size, Width
from convert.families.experts import Count, Experts
from convert.families.gemma3 import GemmaConfig
from convert.families.interface import Slot, gated, linear, refuse
from convert.families.rope import Rope, Settings, layer_rope
from convert.families.towers import Towers
from convert.files.limits import as_struct, quoted
from convert.headers.header import kv_bytes_per_token

Amount = Annotated[int, Meta(ge=0, le=2**16)]

_KEYS_AND_VALUES = re.compile(r"model\.layers\.(\d{1,3})\.self_attn\.[kv]_(proj|norm)\b")
_USUAL_ROPE: dict[str, Any] = {
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25}
}


class Gemma4Config(GemmaConfig, frozen=True, kw_only=True):
    vocab_size: Size = 262_144
    sliding_window: Size = 512
    use_bidirectional_attention: str | None = None
    # Published configs give the global layers' heads in two keys, and transformers layer by layer.
    global_head_dim: Width = 512
    num_global_key_value_heads: Width | None = None
    per_layer_config: dict[str, dict[str, Any]] | None = None
    attention_k_eq_v: bool = False
    num_kv_shared_layers: Amount = 0
    use_double_wide_mlp: bool = False
    hidden_size_per_layer_input: Amount | None = 256
    vocab_size_per_layer_input: int = 262_144
    enable_moe_block: bool = False
    num_experts: Count | None = None
    top_k_experts: Count | None = None
    moe_intermediate_size: Size | None = None


class UnifiedConfig(Gemma4Config, frozen=True, kw_only=True):
    max_position_embeddings: Size = 262_144
    sliding_window: Size = 1024
    hidden_size_per_layer_input: Amount | None = 0


class _Heads(Struct, frozen=True):
    head_dim: Width
    num_key_value_heads: Width


class Gemma4(Towers[Gemma4Config]):
    architecture = "gemma4"
    schema = Gemma4Config
    rope_types = ("default", "proportional")
    activations = ("gelu_pytorch_tanh",)

    def check(self) -> None:
        super().check()
        config, local, own = self.config, self._local_layers, self._own_layers
        if config.use_bidirectional_attention == "all":
            refuse("bidirectional attention")
        if self._local_rope().rope_type != "default":
            refuse("rotary scaling in its local layers")
        if not any(local):
            refuse("no local layers")
        # llama.cpp lends the last two with their own, taking them for a local and a global one.
        if own < 2 or (config.num_kv_shared_layers and local[own - 2 : own] != [True, False]):
            refuse("its own choice of layers that share keys and values")
        heads = self._heads
        if len({(kind, layer.head_dim) for kind, layer in zip(local, heads, strict=True)}) > 2:
            refuse("heads that differ in size between layers of one kind")
        if any(h.head_dim % 2 or config.num_attention_heads % h.num_key_value_heads for h in heads):
            refuse("attention heads that do not divide evenly")
        if self._per_layer and config.vocab_size_per_layer_input != config.vocab_size:
            refuse("per-layer embeddings for a vocabulary of another size")

    def rope(self) -> Rope:
        config = self.config
        config = replace(config, rope_parameters=config.rope_parameters or _USUAL_ROPE)
        return layer_rope(config, "full_attention", 1_000_000.0)

    def rotated(self) -> int:
        return self._heads[-1].head_dim

    def settings(self) -> Settings:
        config, layers = self.config, range(self.config.num_hidden_layers)
        wide, narrow = self.rotated(), self._heads[self._local_layers.index(True)].head_dim
        return super().settings() | {
            "feed_forward_length": [self._inner(layer) for layer in layers],
            "attention.head_count_kv": [heads.num_key_value_heads for heads in self._heads],
            "attention.key_length": wide,
            "attention.value_length": wide,
            "attention.key_length_swa": narrow,
            "attention.value_length_swa": narrow,
            "attention.sliding_window": config.sliding_window,
            "attention.sliding_window_pattern": self._local_layers,
            "attention.shared_kv_layers": config.num_kv_shared_layers,
            "rope.dimension_count_swa": narrow,
            "rope.freq_base_swa": self._local_rope().rope_theta,
            "embedding_length_per_layer_input": self._per_layer,
            "final_logit_softcapping": config.final_logit_softcapping or 0.0,
            **(self._experts.settings() if self._experts else {}),
        }

    def kv_bytes_per_token(self) -> int:
        own = self._heads[: self._own_layers]
        return sum(kv_bytes_per_token(h.num_key_value_heads, h.head_dim, h.head_dim) for h in own)

    def computed(self) -> dict[str, list[float]]:
        return super().computed() or {"rope_freqs.weight": [1.0] * (self.rotated() // 2)}

    def rename(self, name: str) -> str | None:
        """Published weights have keys and values, never read, in layers that borrow theirs."""
        renamed = super().rename(name)
        match = _KEYS_AND_VALUES.match(renamed or "")
        return None if match and int(match[1]) >= self._own_layers else renamed

    def slots(self, vocabulary: int, tied: bool) -> Iterator[Slot]:
        yield from super().slots(vocabulary, tied)
        if each := self._per_layer:
            width, every = self.config.hidden_size, each * self.config.num_hidden_layers
            yield from linear(
                "per_layer_token_embd", "model.embed_tokens_per_layer", (vocabulary, every)
            )
            yield from linear(
                "per_layer_model_proj", "model.per_layer_model_projection", (every, width)
            )
            yield self.norm("per_layer_proj_norm", "model.per_layer_projection_norm", each)

    def layer(self, number: int) -> Iterator[Slot]:
        width = self.config.hidden_size
        yield self.norm("attn_norm", "input_layernorm", width)
        yield from self._attention(number)
        yield self.norm("post_attention_norm", "post_attention_layernorm", width)
        yield self.norm("ffn_norm", "pre_feedforward_layernorm", width)
        yield from gated("ffn_{}", "mlp", width, self._inner(number))
        yield self.norm("post_ffw_norm", "post_feedforward_layernorm", width)
        if experts := self._experts:
            yield from experts.slots("router.proj", "experts", width)
            yield Slot("ffn_gate_inp.scale", "router.scale", (width,))
            yield Slot("ffn_down_exps.scale", "router.per_expert_scale", (experts.count,))
            yield self.norm("post_ffw_norm_1", "post_feedforward_layernorm_1", width)
            yield self.norm("pre_ffw_norm_2", "pre_feedforward_layernorm_2", width)
            yield self.norm("post_ffw_norm_2", "post_feedforward_layernorm_2", width)
        if each := self._per_layer:
            yield from linear("inp_gate", "per_layer_input_gate", (each, width))
            yield from linear("proj", "per_layer_projection", (width, each))
            yield self.norm("post_norm", "post_per_layer_input_norm", width)
        yield Slot("layer_output_scale.weight", "layer_scalar", (1,))

    def _attention(self, layer: int) -> Iterator[Slot]:
        config, heads = self.config, self._heads[layer]
        width, size = config.hidden_size, heads.head_dim
        queries, keys = config.num_attention_heads * size, heads.num_key_value_heads * size
        yield from linear("attn_q", "self_attn.q_proj", (queries, width))
        yield self.norm("attn_q_norm", "self_attn.q_norm", size)
        if layer < self._own_layers:
            yield from linear("attn_k", "self_attn.k_proj", (keys, width))
            yield self.norm("attn_k_norm", "self_attn.k_norm", size)
            if self._local_layers[layer] or not config.attention_k_eq_v:
                yield from linear("attn_v", "self_attn.v_proj", (keys, width))
        yield from linear("attn_output", "self_attn.o_proj", (width, queries))

    def _inner(self, layer: int) -> int:
        doubled = self.config.use_double_wide_mlp and layer >= self._own_layers
        return self.config.intermediate_size * (2 if doubled else 1)

    def _local_rope(self) -> Rope:
        return layer_rope(self.config, "sliding_attention", 10_000.0)

    @property
    def _own_layers(self) -> int:
        """How many layers, from the first, have keys and values of their own."""
        return self.config.num_hidden_layers - self.config.num_kv_shared_layers

    @property
    def _per_layer(self) -> int:
        """The width of each layer's own embedding, if it has one."""
        return self.config.hidden_size_per_layer_input or 0

    @property
    def _experts(self) -> Experts | None:
        config = self.config
        if not config.enable_moe_block:
            return None
        if not (config.num_experts and config.top_k_experts and config.moe_intermediate_size):
            refuse("experts whose number or size its config.json does not give")
        return Experts(config.num_experts, config.top_k_experts, config.moe_intermediate_size)

    @cached_property
    def _local_layers(self) -> list[bool]:
        """transformers makes the last layer global, whatever the config says."""
        return [*self.layers_of("sliding_attention", period=6)[:-1], False]

    @cached_property
    def _heads(self) -> list[_Heads]:
        config = self.config
        usual = _Heads(config.head_size, config.kv_heads)
        if config.per_layer_config is None:
            count = config.num_global_key_value_heads if config.attention_k_eq_v else None
            wide = _Heads(config.global_head_dim, count or config.kv_heads)
            return [usual if local else wide for local in self._local_layers]
        heads = [usual] * config.num_hidden_layers
        numbers = {str(layer): layer for layer in range(len(heads))}
        for key, changes in config.per_layer_config.items():
            if other := sorted(changes.keys() - set(_Heads.__struct_fields__)):
                refuse(f"a layer with its own {quoted(other[0])}")
            if (layer := numbers.get(key.lstrip("0") or "0")) is None:
                refuse("settings for a layer that it lacks")
            heads[layer] = as_struct(asdict(usual) | changes, "The model's config.json", _Heads)
        return heads


class Gemma4Unified(Gemma4):
    """The same decoder, fed with images and sound by no tower but a projection."""

    schema = UnifiedConfig
