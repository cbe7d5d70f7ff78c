"""Make test models, and score the scanner on them."""
