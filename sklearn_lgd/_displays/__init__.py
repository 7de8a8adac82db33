"""Plots that follow scikit-learn's Display API. They require the ``plot`` extra."""
