"""Question a model and judge it."""
