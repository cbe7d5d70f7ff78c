"""OLMo 2 and 3: norms after each block and not before, and in OLMo 3 a window in most layers."""

from collections.abc import Iterator

from msgspec.structs import replace

from convert.families.config import Config, Positive, Size
from convert.families.interface import EMBEDDING, HEAD, Family, Slot, refuse
from convert.families.rope import Rope, Settings, layer_rope


class Olmo2Config(Config, frozen=True, kw_only=True):
    rms_norm_eps: Positive = 1e-5


class Olmo3Config(Olmo2Config, frozen=True, kw_only=True):
    rope_theta: Positive = 500_000.0
    sliding_window: Size | None = 4096


class Olmo2(Family[Olmo2Config]):
    architecture = "olmo2"
    schema = Olmo2Config

    def check(self) -> None:
        super().check()
        if self.config.head_size * self.config.num_attention_heads != self.config.hidden_size:
            refuse("attention heads that do not add up to its width")

    def slots(self, vocabulary: int, tied: bool) -> Iterator[Slot]:
        """llama.cpp wants a head here even if it is the embedding."""
        for slot in super().slots(vocabulary, tied=False):
            yield replace(slot, source=EMBEDDING) if tied and slot.source == HEAD else slot

    def norms(self) -> Iterator[Slot]:
        config = self.config
        width = config.hidden_size
        yield self.norm("attn_q_norm", "self_attn.q_norm", width)
        yield self.norm("attn_k_norm", "self_attn.k_norm", config.kv_heads * config.head_size)
        yield self.norm("post_attention_norm", "post_attention_layernorm", width)
        yield self.norm("post_ffw_norm", "post_feedforward_layernorm", width)


class Olmo3(Olmo2):
    schema = Olmo3Config

    def check(self) -> None:
        super().check()
        local = layer_rope(self.config, "sliding_attention", self.rope().rope_theta)
        if (local.rope_type, local.rope_theta) != ("default", self.rope().rope_theta):
            refuse("rotary settings of their own in its local layers")
        self._local_layers()

    def rope(self) -> Rope:
        config = self.config
        scaling = config.rope_scaling
        if "rope_type" in (config.rope_parameters or {}):  # as transformers 5.0 saved it
            scaling = scaling or config.rope_parameters
        return layer_rope(config, "full_attention", config.rope_theta, scaling)

    def settings(self) -> Settings:
        window, local = self.config.sliding_window, self._local_layers()
        if not window or not any(local):
            return super().settings()
        return super().settings() | {
            "attention.sliding_window": window,
            "attention.sliding_window_pattern": local,
        }

    def _local_layers(self) -> list[bool]:
        return self.layers_of("sliding_attention", period=4)
