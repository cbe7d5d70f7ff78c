"""Asking a model many things at once, within a budget."""
