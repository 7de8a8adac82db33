"""Metrics for noisy test labels, and for classifiers that may abstain."""

# Pickled searches refer to this function as sklearn_lgd.metrics._negative_cost.
from ._scorers import _negative_cost as _negative_cost
from ._scorers import make_abstention_scorer
from ._selective import aurc, coverage, risk_coverage_curve, selective_accuracy

__all__ = [
    "aurc",
    "coverage",
    "make_abstention_scorer",
    "risk_coverage_curve",
    "selective_accuracy",
]
