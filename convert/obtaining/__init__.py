"""From a model's name to a file that llama.cpp can load: the way in for the other packages."""
