"""Each stage beside its baseline. `python -m benchmarks` runs them all."""
