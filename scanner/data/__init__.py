"""The prompts, packs and profiles that a scan works from."""
