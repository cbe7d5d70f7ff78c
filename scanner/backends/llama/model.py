"""Loading a GGUF, on as much of a GPU as it fits."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import llama_cpp

from convert import amx
from convert.errors import UserError
from convert.gpus import gpus
from convert.headers.header import read_header
from convert.obtaining import fit
from scanner.backends.llama import native
from scanner.backends.llama.protocol import Load
from scanner.backends.llama.threads import threads_for
from scanner.backends.llama.vocabulary import Vocabulary

# KV cells: 32 sequences of 128 tokens each. With more, llama.cpp would also switch Phi's LongRoPE
# to the factors for long texts, which short prompts do not get elsewhere.
CELLS = 4096
_LARGE_BYTES = 1_000_000_000
# Weights grow by an eighth as they are laid out for AMX, and tied embeddings are then held twice.
_AMX_GROWTH = 1.25


def layers_that_fit(free_bytes: int, model_bytes: int, layers: int) -> int:
    """`model_bytes` includes the KV cache. The output layer counts as one more."""
    share = (free_bytes - fit.GPU_RESERVE_BYTES) / model_bytes
    return max(0, min(layers + 1, int(share * (layers + 1))))


def repacks(quantization: str | None, model_bytes: int, cpu_features: Collection[str]) -> bool:
    """Repacked Q4_K weights miss llama.cpp's tiled kernel, which is the faster one on large
    matrices with AVX-512 VNNI. Where there is AMX, repacking picks it."""
    if "AMX_INT8" in cpu_features:
        return _AMX_GROWTH * model_bytes < fit.free_main_memory() and amx.works()
    tiled = "AVX512_VNNI" in cpu_features
    return not (tiled and (quantization or "").startswith("Q4_K") and model_bytes >= _LARGE_BYTES)


class Model:
    def __init__(self, load: Load) -> None:
        self._load = load
        self.path = Path(load.gguf)
        self.header = header = read_header(self.path)
        self.threads = threads_for(load.threads)
        self._blocks = header.block_count or 0
        self._bytes = self.path.stat().st_size * max(1, header.split_count)
        self.is_large = self._bytes >= _LARGE_BYTES
        self._gpu = next(iter(gpus()), None)
        if self._gpu is None:
            self.gpu_layers = 0
        elif load.gpu_layers is None:
            needed = self._bytes + self.cache_bytes(CELLS, fit.FEW_SLOTS)
            self.gpu_layers = layers_that_fit(self._gpu.free_bytes, needed, self._blocks)
        else:
            self.gpu_layers = min(load.gpu_layers, self._blocks + 1)
        self._open()

    @property
    def device(self) -> str:
        cpu = f"CPU, {self.threads}"
        if self._gpu and self.gpu_layers:
            layers = f"{self.gpu_layers} of {self._blocks + 1} layers"
            return f"{self._gpu.name} ({layers}) and {cpu}"
        return f"{cpu} (this llama.cpp build sees no GPU)" if self._load.gpu_layers else cpu

    def cache_bytes(self, cells: int, slots: int) -> int:
        header = self.header
        return fit.cache_bytes(header.kv_bytes_per_token, header.state_bytes, cells, slots)

    def room(self, share: float = 1.0) -> float:
        """The largest cache that fits in `share` of the free memory. Each layer's part of it lies
        where the layer does, and the first layer to go to a GPU is the output, which has none."""
        main = fit.free_main_memory() * share
        if self.gpu_layers < 2:
            return main
        gpu, part = gpus()[0], (self.gpu_layers - 1) / self._blocks
        # Nothing else grows on a GPU, so all but its reserve may be taken.
        on_gpu = max(gpu.free_bytes * share, gpu.free_bytes - fit.GPU_RESERVE_BYTES)
        in_main = 1 if gpu.shared else 1 - part
        return min(on_gpu / part, main / in_main if in_main else math.inf)

    @property
    def template(self) -> str | None:
        source = llama_cpp.llama_model_chat_template(self.pointer, None)
        return source.decode(errors="replace") if source else None

    def step_down(self) -> bool:
        """Load again with half as many layers on the GPU. False when none are there."""
        if not self.gpu_layers:
            return False
        llama_cpp.llama_model_free(self.pointer)
        self.gpu_layers //= 2
        self._open()
        return True

    def _open(self) -> None:
        params = llama_cpp.llama_model_default_params()
        params.split_mode = llama_cpp.LLAMA_SPLIT_MODE_NONE
        params.use_extra_bufts = repacks(
            self.header.quantization, self._bytes, native.cpu_features()
        )
        # llama.cpp repacks some tensors for the CPU. A mapped file would then be resident twice.
        if self._bytes < fit.free_main_memory() / 2:
            params.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        while True:
            params.n_gpu_layers = self.gpu_layers
            params.main_gpu = 0 if self.gpu_layers else -1
            if pointer := llama_cpp.llama_model_load_from_file(self._load.gguf.encode(), params):
                break
            if not self.gpu_layers:
                raise UserError(
                    f"llama.cpp cannot load this model ({native.take_error()}).",
                    "Download it again; or, if another program runs it, serve it from there and "
                    "scan it with --endpoint.",
                )
            self.gpu_layers //= 2
        self.pointer = pointer
        if llama_cpp.llama_model_has_encoder(pointer):
            raise UserError("This is not a chat or completion model.", "Choose one that is.")
        self.vocabulary = Vocabulary(pointer, self.header.stop_token_ids)
        self.loras = [self._lora(path) for path in self._load.loras]

    def _lora(self, path: str) -> Any:
        if adapter := llama_cpp.llama_adapter_lora_init(self.pointer, path.encode()):
            return adapter
        raise UserError(
            f"llama.cpp cannot apply the adapter to this base ({native.take_error()}).",
            "Name the model that it was trained on with --base.",
        )
