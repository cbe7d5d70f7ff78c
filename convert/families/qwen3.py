"""Dense Qwen 3: a plain decoder that norms each head's queries and keys."""

from convert.families.config import Config, Size, Width
from convert.families.interface import Family


class Qwen3Config(Config, frozen=True, kw_only=True):
    head_dim: Width | None = 128
    max_position_embeddings: Size = 32_768


class Qwen3(Family[Qwen3Config]):
    architecture = "qwen3"
    schema = Qwen3Config
    norms_heads = True
