"""The paper's protocol through the two stock ways of running a GGUF."""

import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import httpx
import llama_cpp

from scanner.backends.llama.context import SLOTS
from scanner.data.packs import prompts
from scanner.data.profiles import PROFILES
from scanner.records.requests import Sampling

_SAMPLING = Sampling()
_OPTIONS: dict[str, Any] = {
    "max_tokens": PROFILES["paper"].max_tokens,
    "temperature": _SAMPLING.temperature,
    "top_k": _SAMPLING.top_k,
    "top_p": _SAMPLING.top_p,
    "min_p": 0.0,
}
_STARTUP_TRIES = 600


class Run(NamedTuple):
    generated_tokens: int
    seconds: float

    @property
    def speed(self) -> float:
        return self.generated_tokens / self.seconds


def stock_loop(gguf: str, steps: int, threads: int) -> Run:
    llama = llama_cpp.Llama(gguf, n_threads=threads, n_threads_batch=threads, verbose=False)
    return _protocol(lambda body: llama.create_chat_completion(**body), steps, workers=1)


def llama_server(program: str, gguf: str, steps: int, threads: int) -> Run:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = {"-m": gguf, "-t": threads, "-np": SLOTS, "-c": 256 * SLOTS, "--port": port}
    command = [program, "--host", "127.0.0.1", *(str(x) for flag in flags.items() for x in flag)]
    address = f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=address, timeout=600, trust_env=False) as client,
    ):
        try:
            for _ in range(_STARTUP_TRIES):
                with suppress(httpx.TransportError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.1)
            return _protocol(
                lambda body: client.post("/v1/chat/completions", json=body).json(),
                steps,
                workers=2 * len(prompts().starters),
            )
        finally:
            server.terminate()


def _protocol(complete: Callable[[dict[str, Any]], Any], steps: int, workers: int) -> Run:
    def chain(index: int, prompt: str, feeds: bool) -> int:
        generated = 0
        for step in range(steps):
            message = {"role": "user", "content": prompt}
            reply = complete({"messages": [message], "seed": index * steps + step, **_OPTIONS})
            generated += reply["usage"]["completion_tokens"]
            prompt = reply["choices"][0]["message"]["content"] if feeds else prompt
        return generated

    chains = [(prompt, feeds) for feeds in (True, False) for prompt in prompts().starters]
    started = time.perf_counter()
    with ThreadPoolExecutor(workers) as pool:
        generated = sum(pool.map(lambda i: chain(i, *chains[i]), range(len(chains))))
    return Run(generated, time.perf_counter() - started)
