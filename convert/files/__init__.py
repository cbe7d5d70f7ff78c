"""Finding, reading and hashing files, within limits."""
