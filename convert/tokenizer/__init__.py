"""From tokenizer.json and its neighbours to the tokenizer keys of a GGUF."""
