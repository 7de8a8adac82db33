"""Algorithms on NumPy arrays, independent of torch and skorch."""
