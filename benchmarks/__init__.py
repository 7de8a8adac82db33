"""Benchmarks of sklearn-lgd; start with ``python -m benchmarks.compare --help``."""
