"""A llama.cpp context that holds many sequences in one KV cache."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from convert.errors import UserError
from convert.obtaining.fit import FEW_SLOTS
from convert.obtaining.fit import SLOTS as SLOTS
from scanner.backends.llama import native
from scanner.backends.llama.model import Model

# Tokens and rows of logits in one call. Larger batches were no faster.
BATCH_TOKENS = 256
BATCH_OUTPUTS = 64
# Sequences that only hold a finished prompt, for later ones to share.
SHELF = 64
_FEWEST_CELLS = 512
# The KV cache and the recurrent states may take this share of the memory that the weights leave.
_KV_SHARE = 0.5
_SHORTEN = "Shorten the context, as by leaving out its earlier turns."


class Entry(NamedTuple):
    slot: int
    position: int
    token: int
    read: bool


class DecodeFailed(Exception):
    pass


def _refuse_unfitting(model: Model, kept: int, trained: int) -> None:
    least = kept + _FEWEST_CELLS
    if least > trained:
        raise UserError(
            f"The context has {kept:,} tokens, and the model takes {trained:,}, of which the "
            f"scan's own prompts and replies need {_FEWEST_CELLS}.",
            _SHORTEN,
        )
    needed, free = model.cache_bytes(least, 1), model.room()
    if needed > free:
        raise UserError(
            f"The context's {kept:,} tokens need {needed / 1e6:,.0f} MB of memory, and "
            f"{free / 1e6:,.0f} MB are free beside the model.",
            f"{_SHORTEN} Or close other programs.",
        )


class Context:
    """Has `slots` sequences and one more, with the id `slots`, for the shared prefix. The ids of
    `shelf` more follow it.

    `kept` cells hold the user's context. They come on top of `cells`, and are never given up.
    """

    def __init__(self, model: Model, cells: int, kept: int = 0) -> None:
        self.slots, self.cells, self._kept = SLOTS, kept + cells, kept
        trained = llama_cpp.llama_model_n_ctx_train(model.pointer)
        if kept:
            _refuse_unfitting(model, kept, trained)
        # A recurrent state sums up all its tokens, so part of a sequence cannot be copied.
        self.rewinds = not (
            llama_cpp.llama_model_is_recurrent(model.pointer)
            or llama_cpp.llama_model_is_hybrid(model.pointer)
        )
        self.is_dear = self.rewinds and model.is_large  # a batch costs as much as 30 tokens more
        self.slots += self.is_dear * self.slots // 2
        self._window = llama_cpp.llama_model_n_swa(model.pointer) if self.rewinds else 0
        self.shelf = SHELF if self.rewinds else 0
        self._fit(model)
        while not (pointer := llama_cpp.llama_init_from_model(model.pointer, self._params(model))):
            if not (self._shed(model) or model.step_down() or self._halve()):
                raise UserError(
                    f"llama.cpp cannot make room to run this model ({native.take_error()}).",
                    _SHORTEN if kept else "Close other programs, or scan a smaller quantization.",
                )
        self._pointer = pointer
        self._memory = llama_cpp.llama_get_memory(pointer)
        if self._memory is None:
            raise UserError("This model does not generate text.", "Choose a chat model.")
        if count := len(model.loras):
            adapters = (llama_cpp.llama_adapter_lora_p_ctypes * count)(*model.loras)
            scales = (ctypes.c_float * count)(*[1.0] * count)
            if llama_cpp.llama_set_adapters_lora(pointer, adapters, count, scales):
                raise DecodeFailed(f"error applying the adapter: {native.take_error()}")
        self._batch = llama_cpp.llama_batch_init(BATCH_TOKENS, 0, 1)
        self._vocabulary_size = model.vocabulary.size
        # The most tokens that one sequence may have. A longer one would push the kept cells out.
        self.length = min(self.cells - bool(kept), trained)
        self._threads = model.threads

    def decode(self, entries: Sequence[Entry]) -> NDArray[np.float32]:
        """A row of logits for each entry that is read, valid until the next call."""
        batch = self._batch
        batch.n_tokens = len(entries)
        tokens, positions, counts = batch.token, batch.pos, batch.n_seq_id
        slots, reads = batch.seq_id, batch.logits
        for index, entry in enumerate(entries):
            slots[index][0], positions[index], tokens[index], reads[index] = entry
            counts[index] = 1
        shape = (sum(entry.read for entry in entries), self._vocabulary_size)
        with self._threads.batch(id(self), len(entries), shape[0]) as threads:
            llama_cpp.llama_set_n_threads(self._pointer, threads, threads)
            if status := llama_cpp.llama_decode(self._pointer, batch):
                raise DecodeFailed(f"error {status} in llama_decode: {native.take_error()}")
            llama_cpp.llama_synchronize(self._pointer)
        if not shape[0]:
            return np.empty(shape, np.float32)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._pointer), shape)

    def cut(self, slot: int, length: int) -> None:
        """Keep the first `length` tokens of a sequence."""
        llama_cpp.llama_memory_seq_rm(self._memory, slot, length, -1)

    def can_share(self, source: int, length: int) -> bool:
        """Whether it still holds all that the token after its first `length` attends to. Even with
        `swa_full`, llama.cpp recycles the cells that have left a sequence's sliding window."""
        first = llama_cpp.llama_memory_seq_pos_min(self._memory, source) if self._window else 0
        return 0 <= first <= max(0, length - self._window)

    def share(self, source: int, slot: int, length: int) -> None:
        """Make an empty sequence begin as `source` does. The cells are shared, not copied."""
        llama_cpp.llama_memory_seq_cp(self._memory, source, slot, 0, length)

    def clear(self) -> None:
        llama_cpp.llama_memory_clear(self._memory, False)

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._pointer)

    def _fit(self, model: Model) -> None:
        room = model.room(_KV_SHARE)
        while model.cache_bytes(self.cells, min(self.slots, FEW_SLOTS)) > room and self._halve():
            pass
        if model.header.state_bytes:
            while self.slots > 1 and model.cache_bytes(self.cells, self.slots) > room:
                self.slots -= 1

    def _shed(self, model: Model) -> bool:
        """A model whose slots have a state gives up slots before it gives up layers on the GPU."""
        if not model.header.state_bytes or self.slots <= FEW_SLOTS:
            return False
        self.slots = max(FEW_SLOTS, self.slots // 2)
        return True

    def _halve(self) -> bool:
        if (half := (self.cells - self._kept) // 2) < _FEWEST_CELLS:
            return False
        self.slots, self.cells = max(1, self.slots // 2), self._kept + half
        return True

    def _params(self, model: Model) -> llama_cpp.llama_context_params:
        params: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
        params.n_ctx = self.cells
        # A unified cache takes any id under 256. Counted here, the shelf would get rows of logits.
        params.n_seq_max = self.slots + 1
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.n_outputs_max = BATCH_OUTPUTS
        params.n_threads = params.n_threads_batch = model.threads.most
        params.kv_unified = True
        # As a chat program runs it, whatever its file says of embeddings.
        params.pooling_type = llama_cpp.LLAMA_POOLING_TYPE_NONE
        params.attention_type = llama_cpp.LLAMA_ATTENTION_TYPE_CAUSAL
        params.swa_full = True  # or a sliding window could not be rewound
        return params
