"""The ways to put a trainable adapter on a base, and the one loop that trains it."""
