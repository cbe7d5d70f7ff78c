"""Turn what the user named into a GGUF on disk."""
