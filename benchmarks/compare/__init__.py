"""Accuracy and label issues beside the baselines: ``python -m benchmarks.compare``."""
