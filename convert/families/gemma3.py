"""Gemma 3: norms stored less one, and local layers with a window and positions of their own."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec import field
from msgspec.structs import replace

from convert.families.config import Config, Positive, Size, Width
from convert.families.interface import Slot, refuse
from convert.families.rope import Rope, Settings, layer_rope
from convert.families.towers import Towers

# llama.cpp knows the 27B model by its depth, and scales its attention by another rule.
_LAYERS_OF_27B = 62


class GemmaConfig(Config, frozen=True, kw_only=True):
    """Under the vision wrapper, published configs leave out whatever equals these defaults."""

    num_attention_heads: Width = 8
    num_key_value_heads: Width | None = 4
    head_dim: Width | None = 256
    hidden_act: str = field(default="gelu_pytorch_tanh", name="hidden_activation")
    max_position_embeddings: Size = 131_072
    tie_word_embeddings: bool = True
    final_logit_softcapping: Positive | None = None


class Gemma3Config(GemmaConfig, frozen=True, kw_only=True):
    vocab_size: Size = 262_208
    query_pre_attn_scalar: Positive = 256.0
    rope_theta: Positive = 1_000_000.0
    rope_local_base_freq: Positive = 10_000.0
    sliding_window: Size = 4096
    sliding_window_pattern: Size = 6
    attn_logit_softcapping: Positive | None = None
    use_bidirectional_attention: bool | None = False


class Gemma3(Towers[Gemma3Config]):
    architecture = "gemma3"
    schema = Gemma3Config
    rope_types = ("default", "linear")
    activations = ("gelu_pytorch_tanh",)

    def check(self) -> None:
        config = self.config
        if config.use_bidirectional_attention or config.attn_logit_softcapping:
            refuse("bidirectional or capped attention")
        if self._local_rope().rope_type != "default":
            refuse("rotary scaling in its local layers")
        self._local_layers()
        super().check()

    def rope(self) -> Rope:
        config = self.config
        return layer_rope(config, "full_attention", config.rope_theta, config.rope_scaling)

    def settings(self) -> Settings:
        return super().settings() | {
            "attention.sliding_window": self.config.sliding_window,
            "attention.sliding_window_pattern": self._local_layers(),
            "rope.freq_base_swa": self._local_rope().rope_theta,
            "final_logit_softcapping": self.config.final_logit_softcapping or 0.0,
        }

    def norm(self, name: str, source: str, width: int) -> Slot:
        return replace(super().norm(name, source, width), shift=1.0)

    def norms(self) -> Iterator[Slot]:
        config = self.config
        width, head = config.hidden_size, config.head_size
        yield self.norm("attn_norm", "input_layernorm", width)
        yield self.norm("post_attention_norm", "post_attention_layernorm", width)
        yield self.norm("ffn_norm", "pre_feedforward_layernorm", width)
        yield self.norm("post_ffw_norm", "post_feedforward_layernorm", width)
        yield self.norm("attn_k_norm", "self_attn.k_norm", head)
        # llama.cpp does not read query_pre_attn_scalar, so any difference goes into this norm.
        is_27b = config.num_hidden_layers == _LAYERS_OF_27B
        assumed = width // config.num_attention_heads if is_27b else head
        scale = math.sqrt(assumed / config.query_pre_attn_scalar)
        yield replace(self.norm("attn_q_norm", "self_attn.q_norm", head), scale=scale)

    def _local_layers(self) -> list[bool]:
        return self.layers_of("sliding_attention", self.config.sliding_window_pattern)

    def _local_rope(self) -> Rope:
        return layer_rope(self.config, "sliding_attention", self.config.rope_local_base_freq)


class Gemma3Vision(Gemma3):
    """From 4B up, the decoder's config and tensors are nested beside a vision tower."""

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(values)
        # The wrapper's own head never applies the decoder's cap.
        self.config = replace(self.config, final_logit_softcapping=None)
