"""The audit of a chat template, which needs no model run."""
