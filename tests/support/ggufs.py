"""GGUF files of the less usual shapes: split models and LoRA adapters for the tiny model."""

import gguf
import numpy as np

from tests.support.tiny import WIDTH


def split_gguf(whole, stem, tensors_per_part=12):
    """Write the model `whole` again as `stem`-00001-of-0000N.gguf. Returns the parts."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    reader = gguf.GGUFReader(whole)
    writer = gguf.GGUFWriter(f"{stem}.gguf", "llama", split_max_tensors=tensors_per_part)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    finish(writer)
    return sorted(stem.parent.glob(f"{stem.name}-0*.gguf"))


def lora_gguf(path, architecture="llama"):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 4)
    for factor, shape in (("a", (2, WIDTH)), ("b", (WIDTH, 2))):
        name = f"blk.0.attn_output.weight.lora_{factor}"
        writer.add_tensor(name, np.full(shape, 0.05, np.float32))
    finish(writer)
    return path


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
