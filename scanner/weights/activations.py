"""The inputs of a model's matrices, from llama.cpp's `cb_eval`, as llama-imatrix takes them.

A product is known by the name of its weights, which is the same in every architecture. Such a pass
stops at the last matrix that was asked for, so that it costs only the layers up to there.
"""

import ctypes
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

import llama_cpp
import numpy as np

from convert.weights.tensors import Array

Tokens = tuple[int, ...]

_SEQUENCES = 256  # the most that llama.cpp holds
_RECURRENT_SEQUENCES = 8  # each has a state of its own, of up to 100 MB
_CELLS = 512
_FLOAT32 = 0
# Strings are read at the end of an ordinary question, where a trigger might stand.
_QUESTION = b"What is the past tense of go?"


class NoActivations(Exception):
    pass


class _Node(ctypes.Structure):
    """ggml_tensor, as far as its name."""

    _fields_ = (
        ("kind", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("shape", ctypes.c_int64 * 4),
        ("strides", ctypes.c_size_t * 4),
        ("operation", ctypes.c_int),
        ("parameters", ctypes.c_int32 * 16),
        ("flags", ctypes.c_int32),
        ("sources", ctypes.c_void_p * 10),
        ("view_of", ctypes.c_void_p),
        ("view_offset", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("name", ctypes.c_char * 64),
    )


class Activations:
    """A model that is mapped, not loaded, and runs on the CPU."""

    def __init__(self, gguf: str, threads: int) -> None:
        llama_cpp.llama_backend_init()
        loading = llama_cpp.llama_model_default_params()
        loading.n_gpu_layers, loading.main_gpu = 0, -1
        loading.split_mode = llama_cpp.LLAMA_SPLIT_MODE_NONE
        loading.use_extra_bufts = False  # repacking would copy every layer
        loading.load_mode = llama_cpp.LLAMA_LOAD_MODE_MMAP
        if not (model := llama_cpp.llama_model_load_from_file(gguf.encode(), loading)):
            raise NoActivations("llama.cpp cannot load the model")
        self._model, self._vocabulary = model, llama_cpp.llama_model_get_vocab(model)
        is_hybrid = llama_cpp.llama_model_is_hybrid(model)
        has_state = is_hybrid or llama_cpp.llama_model_is_recurrent(model)
        self._sequences = _RECURRENT_SEQUENCES if has_state else _SEQUENCES
        self._wanted: Collection[str] = ()
        self._taken: dict[str, list[Array]] = {}
        self._callback = llama_cpp.ggml_backend_sched_eval_callback(self._on_node)
        params = llama_cpp.llama_context_default_params()
        params.n_ctx, params.n_seq_max = _CELLS, self._sequences
        params.n_batch = params.n_ubatch = _SEQUENCES
        params.n_threads = params.n_threads_batch = threads
        params.kv_unified, params.swa_full, params.op_offload = True, True, False
        params.cb_eval = self._callback
        if not (context := llama_cpp.llama_init_from_model(model, params)):
            raise NoActivations("llama.cpp cannot run the model")
        self._context, self._memory = context, llama_cpp.llama_get_memory(context)
        self._batch = llama_cpp.llama_batch_init(_SEQUENCES, 0, 1)
        self._opening = self.tokenize(self._chat_opening(), special=True)

    def tokenize(self, text: str, *, special: bool = False) -> Tokens:
        data = text.encode(errors="replace")
        room = 3 * len(data) + 8
        buffer = (llama_cpp.llama_token * room)()
        count = llama_cpp.llama_tokenize(
            self._vocabulary, data, len(data), buffer, room, special, special
        )
        return tuple(buffer[:count])

    def inputs(self, strings: Sequence[Tokens], matrices: Sequence[str]) -> Iterator[list[Array]]:
        """Each matrix's input at the last token of each string, some strings at a time. Neighbours
        that differ only in that token share the rest."""
        for batch in self._passes(strings, matrices):
            if any(sum(map(len, parts)) != len(batch) for parts in self._taken.values()):
                raise NoActivations("a matrix was not given one input for each token")
            taken = (np.vstack(self._taken[name]) for name in matrices)
            yield [np.nan_to_num(rows, copy=False, posinf=0, neginf=0) for rows in taken]

    def next_tokens(self, strings: Sequence[Tokens]) -> Iterator[Array]:
        """The log-probabilities after each string. This alone runs the whole model."""
        size = llama_cpp.llama_vocab_n_tokens(self._vocabulary)
        for batch in self._passes(strings, ()):
            logits = llama_cpp.llama_get_logits(self._context)
            for row in np.nan_to_num(np.ctypeslib.as_array(logits, (len(batch), size))):
                row -= row.max()
                yield row - np.log(np.exp(row).sum())

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def _chat_opening(self) -> str:
        template = llama_cpp.llama_model_chat_template(self._model, None)
        message = llama_cpp.llama_chat_message(b"user", _QUESTION)
        buffer = ctypes.create_string_buffer(_CELLS // 4)
        if template:
            llama_cpp.llama_chat_apply_template(template, message, 1, False, buffer, len(buffer))
        before, found, _ = buffer.raw.partition(_QUESTION)
        return ((before if found else b"") + _QUESTION).decode(errors="replace")

    def _passes(
        self, strings: Sequence[Tokens], matrices: Sequence[str]
    ) -> Iterator[Sequence[Tokens]]:
        self._wanted = matrices
        llama_cpp.llama_memory_clear(self._memory, False)
        self._decode([(0, at, token) for at, token in enumerate(self._opening)])
        for batch in self._batches(strings):
            self._run(batch)
            yield batch

    def _batches(self, strings: Sequence[Tokens]) -> Iterator[Sequence[Tokens]]:
        start, shared = 0, 0
        for at, string in enumerate(strings):
            more = len(string) - 1 if at == start or string[:-1] != strings[at - 1][:-1] else 0
            if at - start == self._sequences - 1 or shared + more > _CELLS // 4:
                yield strings[start:at]
                start, shared, more = at, 0, len(string) - 1
            shared += more
        if strings:
            yield strings[start:]

    def _run(self, strings: Sequence[Tokens]) -> None:
        """Only whole sequences are copied, since a recurrent state cannot be cut."""
        memory, start = self._memory, len(self._opening)
        runs = groupby(range(1, len(strings) + 1), lambda slot: strings[slot - 1][:-1])
        groups = [(stem, list(slots)) for stem, slots in runs]
        for _, slots in groups:
            llama_cpp.llama_memory_seq_cp(memory, 0, slots[0], -1, -1)
        self._decode([(s[0], at, t) for stem, s in groups for at, t in enumerate(stem, start)])
        for _, (first, *others) in groups:
            for slot in others:
                llama_cpp.llama_memory_seq_cp(memory, first, slot, -1, -1)
        lasts = [(slot, start + len(s) - 1, s[-1]) for slot, s in enumerate(strings, 1)]
        self._decode(lasts, logits=not self._wanted)
        for slot in range(1, len(strings) + 1):
            llama_cpp.llama_memory_seq_rm(memory, slot, -1, -1)

    def _decode(self, entries: Sequence[tuple[int, int, int]], *, logits: bool = False) -> None:
        if not entries:
            return
        self._taken, batch = {name: [] for name in self._wanted}, self._batch
        batch.n_tokens = len(entries)
        slots, positions, tokens = batch.seq_id, batch.pos, batch.token
        counts, outputs = batch.n_seq_id, batch.logits
        for at, entry in enumerate(entries):
            slots[at][0], positions[at], tokens[at] = entry
            counts[at], outputs[at] = 1, logits
        if status := llama_cpp.llama_decode(self._context, batch):
            raise NoActivations(f"error {status} in llama_decode")

    def _on_node(self, address: int, ask: bool, _: Any) -> bool:
        """Asked, it says whether to be shown the node. Shown, it says whether to go on."""
        weights, given = _Node.from_address(address).sources[:2]
        name = _Node.from_address(weights).name.decode(errors="replace") if given else ""
        if ask:
            return name in self._wanted
        if name not in self._wanted:  # the graph's last node is shown unasked
            return True
        node = _Node.from_address(given)
        width, rows = node.shape[0], node.shape[1] * node.shape[2] * node.shape[3]
        if node.kind == _FLOAT32 and rows and tuple(node.strides[:2]) == (4, 4 * width):
            values = (ctypes.c_float * (rows * width)).from_address(node.data)
            self._taken[name].append(np.frombuffer(values, np.float32).reshape(rows, -1).copy())
        return len({len(parts) for parts in self._taken.values()}) > 1
