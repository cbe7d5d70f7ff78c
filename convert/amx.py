"""Whether this build of llama.cpp can use AMX, the matrix unit of Intel's server processors.

Some releases of GCC drop the code that sets the unit up, and the first product then crashes.
Nothing in a build tells, so a child tries one. `lean.cmake` keeps that code.
"""

import ctypes
import functools
import struct
from typing import Any

from convert import gpus
from convert.children.child import Child
from convert.children.parent import Parent

F32, Q8_0, BF16 = 0, 8, 30  # ggml's types
_SIDE = 32  # one block of Q8_0, and enough rows and tokens to fill the unit
_ONES = struct.pack("<e", 1) + bytes([1]) * _SIDE
_ROOM_BYTES = 2**20


class Room(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("buffer", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


def pointer(function: Any, *arguments: object) -> ctypes.c_void_p:
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


@functools.cache
def works() -> bool:
    """This loads llama.cpp, so only a child may call it."""
    base, cpu = gpus.library("ggml-base"), gpus.library("ggml-cpu")
    if not cpu.ggml_cpu_has_amx_int8():
        return False
    child = Child(f"{__name__}:serve")
    child.send([base._name, cpu._name])  # which spares it the import of the binding
    return bool(child.answer(bool, gpus.START_SECONDS))


def serve(parent: Parent) -> None:
    parent.send(_multiplies(*map(ctypes.CDLL, parent.receive(list[str]))))


def _multiplies(base: Any, cpu: Any) -> bool:
    """Whether a matrix of ones that lies in the unit's kind of buffer gives the right product."""
    registry = pointer(cpu.ggml_backend_cpu_reg)
    name = b"ggml_backend_dev_get_extra_bufts"
    listing = pointer(base.ggml_backend_reg_get_proc_address, registry, name).value or 0
    first = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)(listing)(None)[0]
    kind = ctypes.c_void_p(first)
    if not first or ctypes.string_at(pointer(base.ggml_backend_buft_name, kind)) != b"AMX":
        return False  # The system has not granted the unit.
    side = ctypes.c_int64(_SIDE)
    apart, room = (pointer(base.ggml_init, Room(_ROOM_BYTES, None, x)) for x in (True, False))
    weights = pointer(base.ggml_new_tensor_2d, apart, Q8_0, side, side)
    base.ggml_backend_alloc_ctx_tensors_from_buft(apart, kind)
    ones = _ONES * _SIDE
    base.ggml_backend_tensor_set(weights, ones, ctypes.c_size_t(0), ctypes.c_size_t(len(ones)))
    batch = pointer(base.ggml_new_tensor_2d, room, F32, side, side)
    cpu.ggml_set_f32(batch, ctypes.c_float(1))
    product = pointer(base.ggml_mul_mat, room, weights, batch)
    graph = pointer(base.ggml_new_graph, room)
    base.ggml_build_forward_expand(graph, product)
    cpu.ggml_graph_compute_with_ctx(room, graph, 1)
    sums = memoryview(ctypes.string_at(pointer(base.ggml_get_data, product), 4 * _SIDE**2))
    return all(round(each) == _SIDE for each in sums.cast("f"))
