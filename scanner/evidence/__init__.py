"""Measuring a lead, and deciding what it is."""
