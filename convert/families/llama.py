"""Llama 2 and 3.x, and the many models of their shape, SmolLM2 among them."""

from convert.families.config import Config
from convert.families.interface import Family


class Llama(Family[Config]):
    architecture = "llama"
    schema = Config
    interleaved = True
    biases = True
    rope_types = (*Family.rope_types, "llama3")
