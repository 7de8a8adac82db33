"""The estimators: they check input, then tell the method in a short ``fit``."""
