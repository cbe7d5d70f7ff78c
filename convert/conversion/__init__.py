"""From safetensors to a quantized GGUF."""
