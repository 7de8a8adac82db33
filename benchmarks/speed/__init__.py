"""Speed and memory, as ratios measured side by side: ``python -m benchmarks.speed``."""
