"""Measurements of the scanner, and makers of what they need. Run each as `python -m bench.NAME`."""
