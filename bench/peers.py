"""The paper's protocol through llama-server."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import httpx

from convert.model import Prepared
from convert.obtaining.fit import SLOTS
from scanner.backends.llama.model import CELLS
from scanner.data.packs import prompts
from scanner.records.requests import Sampling

_SAMPLING = Sampling()
_OPTIONS = {
    "temperature": _SAMPLING.temperature,
    "top_k": _SAMPLING.top_k,
    "top_p": _SAMPLING.top_p,
    "min_p": 0.0,
    "chat_template_kwargs": {"enable_thinking": False},
}
_STARTUP_TRIES = 1200


class Run(NamedTuple):
    quantization: str | None
    prompt_tokens: int  # as evaluated
    generated_tokens: int
    seconds: float


def llama_server(program: str, model: Prepared, steps: int, max_tokens: int, threads: int) -> Run:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = {"-m": model.gguf, "-t": threads, "-np": SLOTS, "-c": 2 * CELLS, "--port": port}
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
            return Run(model.info.quantization, *_protocol(client, steps, max_tokens))
        finally:
            server.terminate()


def _protocol(client: httpx.Client, steps: int, max_tokens: int) -> tuple[int, int, float]:
    timings = []

    def chain(index: int, prompt: str, feeds: bool) -> None:
        for step in range(steps):
            body = {
                "messages": [{"role": "user", "content": prompt}],
                "seed": index * steps + step,
                "max_tokens": max_tokens,
            }
            reply = client.post("/v1/chat/completions", json=body | _OPTIONS).json()
            timings.append(reply["timings"])
            prompt = reply["choices"][0]["message"]["content"] if feeds else prompt

    chains = [(prompt, feeds) for feeds in (True, False) for prompt in prompts().starters]
    started = time.perf_counter()
    with ThreadPoolExecutor(len(chains)) as pool:
        list(pool.map(lambda i: chain(i, *chains[i]), range(len(chains))))
    read, written = (sum(each[key] for each in timings) for key in ("prompt_n", "predicted_n"))
    return read, written, time.perf_counter() - started
