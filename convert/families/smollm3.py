"""SmolLM3: Llama with no rotary positions in every fourth layer."""

from convert.families.config import Config, Positive, Size, Width
from convert.families.interface import Family, refuse

# llama.cpp has this built in, and reads no key for it.
_NO_ROPE_INTERVAL = 4


class SmolLM3Config(Config, frozen=True, kw_only=True):
    num_key_value_heads: Width | None = 4
    max_position_embeddings: Size = 32_768
    rope_theta: Positive = 2_000_000.0
    tie_word_embeddings: bool = True
    no_rope_layer_interval: Size = _NO_ROPE_INTERVAL
    no_rope_layers: list[int] | None = None  # 1 where a layer does have them


class SmolLM3(Family[SmolLM3Config]):
    architecture = "smollm3"
    schema = SmolLM3Config
    interleaved = True

    def check(self) -> None:
        config = self.config
        rotary = config.no_rope_layers or config.all_but_every(config.no_rope_layer_interval)
        if rotary != config.all_but_every(_NO_ROPE_INTERVAL):
            refuse("its own choice of layers without rotary positions")
        super().check()
