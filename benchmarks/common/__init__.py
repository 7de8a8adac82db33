"""Data sets, models, baselines, the runner and the result store that all benchmarks share."""
