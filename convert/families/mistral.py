"""Mistral 7B, Nemo and Small: Llama, with a sliding window in the first of them."""

from convert.families.config import Config, Size, Width
from convert.families.interface import Family


class MistralConfig(Config, frozen=True, kw_only=True):
    num_key_value_heads: Width | None = 8
    max_position_embeddings: Size = 131_072
    sliding_window: Size | None = 4096


class Mistral(Family[MistralConfig]):
    architecture = "llama"
    schema = MistralConfig
    interleaved = True

    def window(self) -> int | None:
        return self.config.sliding_window
