"""One row of metrics for each case, from which the tables, the plot and the targets derive."""

import pandas as pd

from benchmarks.common.cases import CASES
from benchmarks.common.methods import METHODS
from benchmarks.common.tables import compute_means

BASELINES = [name for name, method in METHODS.items() if method.role == "baseline"]
METRICS = (
    *("accuracy", "balanced_accuracy", "log_loss", "ece", "true_noise_rate"),
    *("noise_rate", "flagged", "f1", "average_precision", "quality_ece"),
)


def summarize_cases(records: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each ``(metric, method)``, indexed by split, group and case.

    Cases without a current result of "default" are omitted. The method "best" is the most
    accurate baseline of each case.
    """
    methods = [*BASELINES, "clean-labels", "default"]
    summary = pd.concat({m: compute_means(records, m, CASES, methods) for m in METRICS}, axis=1)
    accuracy, has_noise = summary["accuracy"], [case.has_noise for case in CASES.values()]
    summary["accuracy", "best"] = accuracy[BASELINES].max(axis=1)
    # Without noise, early stopping already trains on clean labels.
    clean_labels = accuracy["clean-labels"].where(has_noise, accuracy["early-stopping"])
    summary["accuracy", "clean-labels"] = clean_labels
    splits = ["held-out" if case.is_held_out else "tuning" for case in CASES.values()]
    levels = [splits, [case.group for case in CASES.values()], list(CASES)]
    summary.index = pd.MultiIndex.from_arrays(levels, names=["Data sets", "Group", "Case"])
    return summary[accuracy["default"].notna().to_numpy()]


def select_groups(summary: pd.DataFrame, *groups: str) -> pd.DataFrame:
    return summary[summary.index.isin(groups, level="Group")]


def compute_gain(summary: pd.DataFrame, metric: str, baseline: str) -> pd.Series[float]:
    """Return ``metric`` of "default" minus that of ``baseline``, for each case."""
    return summary[metric, "default"] - summary[metric, baseline]
