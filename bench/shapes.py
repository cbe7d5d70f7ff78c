"""Q4_K_M GGUFs of random weights, shaped like Llama 3.2 3B or 3.1 8B, and as slow as those."""

from pathlib import Path

import gguf
import numpy as np

_SHAPES = {3: (3072, 8192, 28, 24), 8: (4096, 14336, 32, 32)}
_KV_HEADS, _TOKENS = 8, 128_256
_Q4, _Q6 = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
_SCALE = np.frombuffer(np.float16(1e-4).tobytes(), np.uint8)


def write_shaped(
    path: Path, tokenizer_from: Path, billions: int = 3, layers: int | None = None
) -> None:
    width, hidden, all_layers, heads = _SHAPES[billions]
    layers = layers or all_layers
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(_KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    for key, field in gguf.GGUFReader(tokenizer_from).fields.items():
        if key.startswith("tokenizer."):
            value = field.contents()
            if key.endswith(".tokens"):
                value += [f"[PAD{token}]" for token in range(len(value), _TOKENS)]
            elif key.endswith(".token_type"):
                value += [int(gguf.TokenType.UNUSED)] * (_TOKENS - len(value))
            writer.add_key_value(key, value, field.types[0], field.types[-1])
    _add(writer, "token_embd", _TOKENS, width, _Q6)
    if billions > 3:
        _add(writer, "output", _TOKENS, width, _Q6)
    norm, kv = np.ones(width, np.float32), width // heads * _KV_HEADS
    writer.add_tensor("output_norm.weight", norm)
    for layer in range(layers):
        finer = _Q6 if layer % 2 else _Q4  # Q4_K_M gives half of these tensors six bits
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", norm)
        for name, rows, columns, kind in (
            ("attn_q", width, width, _Q4),
            ("attn_k", kv, width, _Q4),
            ("attn_v", kv, width, finer),
            ("attn_output", width, width, _Q4),
            ("ffn_gate", hidden, width, _Q4),
            ("ffn_up", hidden, width, _Q4),
            ("ffn_down", width, hidden, finer),
        ):
            _add(writer, f"blk.{layer}.{name}", rows, columns, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add(
    writer: gguf.GGUFWriter, name: str, rows: int, columns: int, kind: gguf.GGMLQuantizationType
) -> None:
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(0).integers(0, 256, (rows * columns // values, size), np.uint8)
    # Random bytes would make some of a block's float16 scales NaN.
    for start in (0, 2) if kind == _Q4 else (size - 2,):
        blocks[:, start : start + 2] = _SCALE
    writer.add_tensor(f"{name}.weight", blocks.reshape(rows, -1), raw_dtype=kind)
