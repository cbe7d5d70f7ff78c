"""Whether llama.cpp multiplies BF16 weights faster than Q8_0 here.

Having the instructions is not enough: BF16 is twice the bytes, and many cores outrun their memory.
"""

import ctypes
import functools
import math
import time

from convert import amx, cores, gpus
from convert.amx import BF16, F32, Q8_0, Room, pointer
from convert.children.child import Child
from convert.children.parent import Parent

# A scan's usual batch, and a matrix that outgrows the processor's caches even in Q8_0.
_TOKENS, _WIDTH, _ROWS = 24, 2048, 49152
_ROUNDS = 3
_ROOM_BYTES = 4 * _WIDTH * _ROWS
# Every float of any width that is made of this byte is an ordinary number.
_FILLING = 0x3C
# Threads that sleep while they wait keep other programs' load out of the processor time.
_ENV = {"OMP_WAIT_POLICY": "passive"}


@functools.cache
def bf16_gain() -> float:
    """How many times as fast it is. 0 with a GPU, with AMX, which takes Q8_0 but not BF16, or where
    llama.cpp would only emulate it."""
    # If the child fails, the scan meets the same fault, and reports it.
    return Child(f"{__name__}:serve", env=_ENV).answer(float, gpus.START_SECONDS) or 0.0


def serve(parent: Parent) -> None:
    import llama_cpp

    llama_cpp.llama_backend_init()
    is_native = b"AVX512_BF16 = 1" in llama_cpp.llama_print_system_info()
    parent.send(measured_gain() if is_native and not gpus.gpus() and not amx.works() else 0.0)


def measured_gain(rows: int = _ROWS) -> float:
    base, cpu, threads = gpus.library("ggml-base"), gpus.library("ggml-cpu"), cores.usable()
    room = pointer(base.ggml_init, Room(_ROOM_BYTES, None, False))

    def matrix(kind: int, height: int) -> ctypes.c_void_p:
        shape = map(ctypes.c_int64, (_WIDTH, height))
        tensor = pointer(base.ggml_new_tensor_2d, room, kind, *shape)
        ctypes.memset(pointer(base.ggml_get_data, tensor), _FILLING, base.ggml_nbytes(tensor))
        return tensor

    batch = matrix(F32, _TOKENS)
    graphs = {kind: pointer(base.ggml_new_graph, room) for kind in (Q8_0, BF16)}
    for kind, graph in graphs.items():
        product = pointer(base.ggml_mul_mat, room, matrix(kind, rows), batch)
        base.ggml_build_forward_expand(graph, product)
    least = dict.fromkeys(graphs, math.inf)
    for kind, graph in [*graphs.items()] * _ROUNDS:
        started = time.process_time()
        cpu.ggml_graph_compute_with_ctx(room, graph, threads)
        least[kind] = min(least[kind], time.process_time() - started)
    base.ggml_free(room)
    return least[Q8_0] / least[BF16] if least[BF16] else 0.0
