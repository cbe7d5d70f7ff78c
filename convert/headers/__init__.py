"""Reading a GGUF without loading it."""
