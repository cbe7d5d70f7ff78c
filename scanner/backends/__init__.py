"""Ways to reach a model. Each implements `interface.Backend`."""
