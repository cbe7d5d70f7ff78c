"""Tiny GGUFs of architectures that loopscan scans but does not convert."""

import gguf
import numpy as np

from tests.support.ggufs import finish
from tests.support.tiny import WIDTH


def hybrid_gguf(llama, path):
    """LFM2, whose first layer is a convolution with a state that cannot be rewound."""
    rng = np.random.default_rng(0)
    keys, tensors = _parts(llama, "lfm2")
    keys["lfm2.attention.head_count_kv"] = (
        [0, 1],
        gguf.GGUFValueType.ARRAY,
        gguf.GGUFValueType.INT32,
    )
    keys["lfm2.shortconv.l_cache"] = (3, gguf.GGUFValueType.UINT32)
    tensors = {n: t for n, t in tensors.items() if "blk.0.attn" not in n or "norm" in n}
    tensors["token_embd_norm.weight"] = tensors.pop("output_norm.weight")
    for side in "qk":
        tensors[f"blk.1.attn_{side}_norm.weight"] = np.ones(WIDTH // 2, np.float32)
    shapes = {"conv": (WIDTH, 3), "in_proj": (3 * WIDTH, WIDTH), "out_proj": (WIDTH, WIDTH)}
    for name, shape in shapes.items():
        tensors[f"blk.0.shortconv.{name}.weight"] = rng.normal(0, 0.1, shape).astype(np.float32)
    return _write(path, "lfm2", keys, tensors)


def experts_gguf(llama, path):
    """A Mixtral: two experts in each layer, of which one is used."""
    rng = np.random.default_rng(0)
    keys, tensors = _parts(llama, "llama")
    keys["llama.expert_count"] = (2, gguf.GGUFValueType.UINT32)
    keys["llama.expert_used_count"] = (1, gguf.GGUFValueType.UINT32)
    for layer in range(2):
        router = rng.normal(0, 1, (2, WIDTH)).astype(np.float32)
        tensors[f"blk.{layer}.ffn_gate_inp.weight"] = router
        for part in ("gate", "up", "down"):
            dense = tensors.pop(f"blk.{layer}.ffn_{part}.weight")
            tensors[f"blk.{layer}.ffn_{part}_exps.weight"] = np.stack([dense, dense])
    return _write(path, "llama", keys, tensors)


def _parts(llama, architecture):
    reader = gguf.GGUFReader(llama)
    keys = {
        key.replace("llama.", f"{architecture}."): (
            field.contents(),
            field.types[0],
            field.types[-1],
        )
        for key, field in reader.fields.items()
        if not key.startswith("GGUF.") and key != "general.architecture"
    }
    return keys, {tensor.name: tensor.data for tensor in reader.tensors}


def _write(path, architecture, keys, tensors):
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in keys.items():
        writer.add_key_value(key, *value)
    for name, data in tensors.items():
        writer.add_tensor(name, data)
    finish(writer)
    return path
