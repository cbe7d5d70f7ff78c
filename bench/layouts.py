"""The backend's choices (slots, batch size, flash attention and so on), against the default."""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import llama_cpp
import psutil

from bench.detection import nameless
from bench.shapes import write_shaped
from scanner.backends.llama import batcher, context, native
from scanner.backends.llama.model import CELLS, Model
from scanner.backends.llama.protocol import Load, Order
from scanner.backends.llama.sequence import Sequence
from scanner.data.packs import prompts
from scanner.records.conversation import lone
from scanner.records.requests import Generate, Request, Sampling, Score

_PREFIX = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
_VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "8 slots": {"SLOTS": 8},
    "16 slots": {"SLOTS": 16},
    "64 slots": {"SLOTS": 64, "BATCH_OUTPUTS": 65},
    "48 tokens a batch": {"BATCH_TOKENS": 48, "BATCH_OUTPUTS": 48},
    "512 tokens a batch": {"BATCH_TOKENS": 512},
    "no flash attention": {"flash_attn_type": llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED},
    "8-bit KV cache": {"type_k": llama_cpp.GGML_TYPE_Q8_0, "type_v": llama_cpp.GGML_TYPE_Q8_0},
    "no repacking": {},
    "one thread": {"n_threads": 1, "n_threads_batch": 1},
    "default again": {},
}


def _load(path: Path, repack: bool) -> Model:
    """The default row always repacks, so that the two can be compared on any processor."""
    threads = psutil.cpu_count(logical=False) or 1
    with patch("scanner.backends.llama.model.repacks", return_value=repack):
        return Model(Load(gguf=str(path), loras=(), gpu_layers=None, threads=threads))


def _speed(model: Model, changes: dict[str, Any], reply_tokens: int) -> float:
    """Evaluated tokens a second, on a scan's mix of replies and scores."""
    usual = context.Context._params

    def params(self: context.Context, model: Model) -> Any:
        chosen = usual(self, model)
        for name in filter(str.islower, changes):
            setattr(chosen, name, changes[name])
        return chosen

    asked: list[Request] = [
        Generate(conversation=lone(prompt), max_tokens=reply_tokens, sampling=Sampling(), seed=seed)
        for prompt in prompts().fresh[:32]
        for seed in (1, 2)
    ]
    asked += [
        Score(conversation=lone(prompt), target=" a short text") for prompt in prompts().starters
    ]
    with ExitStack() as stack:
        stack.enter_context(patch.object(context.Context, "_params", params))
        for name in filter(str.isupper, changes):
            for module in (context, batcher):
                stack.enter_context(patch.object(module, name, changes[name], create=True))
        held = context.Context(model, CELLS)
        running = batcher.Batcher(held, model.vocabulary.prompt(_PREFIX))
        for number, request in enumerate(asked):
            text = f"{_PREFIX}{request.conversation.prompt}<|im_end|>\n<|im_start|>assistant\n"
            running.add(Sequence(Order(number, text, request), model.vocabulary, held.length))
        started = time.perf_counter()
        finished: list[Sequence] = []
        while len(finished) < len(asked):
            finished += running.step()
    answers = [sequence.answer for sequence in finished if sequence.answer]
    tokens = sum(answer.prompt_tokens + answer.generated_tokens for answer in answers)
    return tokens / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--3b", dest="large", action="store_true", help="on a generated 3B model")
    parser.add_argument("--only", action="append", choices=_VARIANTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["LOOPSCAN_HOME"] = name
        path = Path(nameless("HuggingFaceTB/SmolLM2-135M-Instruct", "Q4_K_M", Path(name)).source)
        if arguments.large:
            write_shaped(Path(name) / "3b.gguf", path)
            path = Path(name) / "3b.gguf"
        native.start()
        usual = _load(path, repack=True)
        default = 0.0
        for variant in ["default", *arguments.only] if arguments.only else _VARIANTS:
            model = _load(path, repack=False) if variant == "no repacking" else usual
            speed = _speed(model, _VARIANTS[variant], 8 if arguments.large else 24)
            default = default or speed
            print(f"{variant:20} {speed:6.1f} tokens/s  {speed / default:.2f}", flush=True)


if __name__ == "__main__":
    main()
