"""Abstention and cleaning beside their baselines: ``python -m benchmarks.abstention``."""
