"""Metrics for noisy test labels, and for classifiers that may abstain."""

from ._accuracy import AccuracyEstimate, estimate_accuracy

# Pickled searches refer to this function as sklearn_lgd.metrics._negative_cost.
from ._scorers import _negative_cost as _negative_cost
from ._scorers import make_abstention_scorer, make_verified_scorer
from ._selective import aurc, coverage, risk_coverage_curve, selective_accuracy

__all__ = [
    "AccuracyEstimate",
    "aurc",
    "coverage",
    "estimate_accuracy",
    "make_abstention_scorer",
    "make_verified_scorer",
    "risk_coverage_curve",
    "selective_accuracy",
]
