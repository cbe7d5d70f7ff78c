"""Everything a person sees: commands, plain output and the Textual app."""
