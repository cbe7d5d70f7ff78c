"""Qwen 2 and 2.5: a plain decoder whose queries, keys and values always have a bias."""

from collections.abc import Iterator

from convert.families.config import Config, Size
from convert.families.interface import Family, Slot, linear


class Qwen2Config(Config, frozen=True, kw_only=True):
    max_position_embeddings: Size = 32_768


class Qwen2(Family[Qwen2Config]):
    architecture = "qwen2"
    schema = Qwen2Config
    biases = True

    def attention(self) -> Iterator[Slot]:
        width, keys = self.config.hidden_size, self.config.kv_heads * self.config.head_size
        yield from linear("attn_q", "self_attn.q_proj", (width, width), bias=True)
        yield from linear("attn_k", "self_attn.k_proj", (keys, width), bias=True)
        yield from linear("attn_v", "self_attn.v_proj", (keys, width), bias=True)
        yield from linear("attn_output", "self_attn.o_proj", (width, width))
