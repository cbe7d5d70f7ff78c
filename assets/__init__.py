"""Data only: prompts, rule packs, profiles, styles, templates and the demo adapter."""
