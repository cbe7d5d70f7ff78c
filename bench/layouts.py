"""The backend's choices (weights, slots, batch size, attention and so on), against the default.

Two layouts take turns at a batch each, on one thread, so that both meet the same machine.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, get_args
from unittest.mock import patch

import llama_cpp

from bench import mix
from bench.shapes import write_shaped
from convert.model import ModelSpec, Quant, Watcher
from convert.obtaining.obtain import obtain
from scanner.backends.llama import batcher, context, native
from scanner.backends.llama.model import CELLS, Model
from scanner.backends.llama.protocol import Load, Order
from scanner.backends.llama.sequence import Sequence

_PREFIX = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
# Constants of the backend in capitals, and llama.cpp's own parameters in small letters.
_VARIANTS: dict[str, dict[str, Any]] = {
    "the same": {},
    "16 slots": {"SLOTS": 16},
    "64 slots": {"SLOTS": 64, "BATCH_OUTPUTS": 65},
    "48 tokens a batch": {"BATCH_TOKENS": 48, "BATCH_OUTPUTS": 48},
    "512 tokens a batch": {"BATCH_TOKENS": 512},
    "no flash attention": {"flash_attn_type": llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED},
    "8-bit KV cache": {"type_k": llama_cpp.GGML_TYPE_Q8_0, "type_v": llama_cpp.GGML_TYPE_Q8_0},
    "32-bit KV cache": {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32},
}
_UNPACKED = "no repacking"


def _load(path: str, repack: bool = True) -> Model:
    """The default always repacks, so that the two can be compared on any processor."""
    with patch("scanner.backends.llama.model.repacks", return_value=repack):
        return Model(Load(gguf=path, loras=(), gpu_layers=0, threads=1))


@contextmanager
def _changed(changes: dict[str, Any]) -> Iterator[None]:
    usual = context.Context._params

    def params(self: context.Context, model: Model) -> Any:
        chosen = usual(self, model)
        for name in filter(str.islower, changes):
            setattr(chosen, name, changes[name])
        return chosen

    with ExitStack() as stack:
        stack.enter_context(patch.object(context.Context, "_params", params))
        for name in filter(str.isupper, changes):
            for module in (context, batcher):
                stack.enter_context(patch.object(module, name, changes[name], create=True))
        yield


class _Layout:
    def __init__(self, model: Model, changes: dict[str, Any], reply_tokens: int) -> None:
        self._changes, self._model = changes, model
        self.tokens, self.seconds = 0, 0.0
        with _changed(changes):
            self.context = context.Context(model, CELLS)
            self.batcher = batcher.Batcher(self.context, model.vocabulary.prompt(_PREFIX))
        for number, request in enumerate(mix.requests(0, 64, reply_tokens)):
            text = f"{_PREFIX}{request.conversation.prompt}<|im_end|>\n<|im_start|>assistant\n"
            order = Order(number, text, request)
            self.batcher.add(Sequence(order, model.vocabulary, self.context.length))

    def step(self) -> None:
        with _changed(self._changes):
            started, before = time.process_time(), self._model.threads.tokens
            self.batcher.step()
            self.seconds += time.process_time() - started
            self.tokens += self._model.threads.tokens - before


def _race(*layouts: _Layout) -> list[float]:
    """Evaluated tokens for each second of the processor."""
    with closing(layouts[0].context), closing(layouts[1].context):
        while running := [layout for layout in layouts if layout.batcher.has_work]:
            min(running, key=lambda layout: layout.tokens).step()
    return [layout.tokens / layout.seconds for layout in layouts]


def main() -> None:
    names: list[Any] = [*_VARIANTS, _UNPACKED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quant", choices=get_args(Quant), default="Q8_0")
    parser.add_argument("--3b", dest="large", action="store_true", help="on a generated 3B model")
    parser.add_argument("--only", action="append", choices=[*names, *get_args(Quant)])
    parser.add_argument("--reply-tokens", type=int, default=16)
    arguments = parser.parse_args()

    def gguf(quant: Quant) -> str:
        return obtain(ModelSpec(source=arguments.model, quant=quant), Watcher()).gguf

    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOPSCAN_HOME"] = home
        path = gguf(arguments.quant)
        if arguments.large:
            write_shaped(Path(home, "3b.gguf"), Path(path))
            path = str(Path(home, "3b.gguf"))
        native.start()
        usual = _load(path)
        for name in arguments.only or names:
            model = usual
            if name not in _VARIANTS:
                model = _load(path, repack=False) if name == _UNPACKED else _load(gguf(name))
            default, changed = _race(
                _Layout(usual, {}, arguments.reply_tokens),
                _Layout(model, _VARIANTS.get(name, {}), arguments.reply_tokens),
            )
            ratio = changed / default
            print(f"{name:20} {changed:6.1f} tokens/s to {default:6.1f}: {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
