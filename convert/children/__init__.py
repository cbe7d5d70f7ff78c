"""Child processes, in which everything that touches a model's bytes runs."""
