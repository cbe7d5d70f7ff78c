"""Where candidate triggers come from. A source is one file, and gives no verdict."""
