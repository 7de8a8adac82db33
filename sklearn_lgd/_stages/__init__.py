"""The stages of a fit, as functions with frozen results."""
