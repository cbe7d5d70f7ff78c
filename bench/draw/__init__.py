"""The benchmark: 40 models drawn from a seed, trained, scanned and scored."""
