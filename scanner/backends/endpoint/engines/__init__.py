"""The servers that can do more than chat. Each is known by how it answers, never by its name."""

from contextlib import suppress

from scanner.backends.endpoint.connection import Connection, Failure
from scanner.backends.endpoint.engines.interface import Engine
from scanner.backends.endpoint.engines.llama_server import LlamaServer
from scanner.backends.endpoint.engines.ollama import Ollama
from scanner.backends.endpoint.engines.vllm import Vllm

ENGINES = (LlamaServer, Ollama, Vllm)


async def engine_at(connection: Connection, model: str) -> Engine | None:
    for kind in ENGINES:
        with suppress(Failure):
            engine = kind(connection, model)
            await engine.meet()
            return engine
    return None
