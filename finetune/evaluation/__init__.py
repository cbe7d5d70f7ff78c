"""Scoring the scanner on test models, blind."""
