"""The development targets of the default method: ``python -m benchmarks.report targets``."""

import operator
from collections.abc import Iterator

import pandas as pd

from benchmarks.compare.summary import compute_gain, select_groups

RELATIONS = {"≥": operator.ge, "≤": operator.le}


def _list_targets(summary: pd.DataFrame) -> Iterator[tuple[str, float, str, float]]:
    """Yield the title, measured value, relation and bound of each target."""
    real, injected = select_groups(summary, "real"), select_groups(summary, "injected")
    gain = compute_gain(real, "accuracy", "best")
    yield "Real noise: accuracy over the best baseline, mean", gain.mean(), "≥", 1.5
    yield "Real noise: accuracy over the best baseline, minimum", gain.min(), "≥", -0.5
    for metric, bound in {"f1": 0.0, "average_precision": 4.0}.items():
        gain = compute_gain(real, metric, "cleanlab")
        yield f"Real noise: {metric} over cleanlab, mean", gain.mean(), "≥", bound
    accuracy = injected["accuracy"].mean()
    loss = accuracy["clean-labels"] - accuracy
    yield "Injected noise: loss to noise / best baseline's", loss.default / loss.best, "≤", 0.5
    low_noise = select_groups(summary, "clean", "hard")
    for metric, bound in {"accuracy": -0.5, "balanced_accuracy": -1.0}.items():
        gain = compute_gain(low_noise, metric, "early-stopping")
        yield f"Clean and hard: {metric} over early stopping, minimum", gain.min(), "≥", bound
    gain = compute_gain(low_noise, "log_loss", "early-stopping")
    yield "Clean and hard: log_loss over early stopping, maximum", gain.max(), "≤", 0.03
    flagged = summary["flagged"][summary["true_noise_rate", "default"] == 0].mean()
    yield "Clean labels: issues / cleanlab's", flagged.default / flagged.cleanlab, "≤", 0.5
    for group in ("injected", "clean"):
        for metric in ("ece", "quality_ece"):
            error = select_groups(summary, group)[metric, "default"].mean()
            yield f"{group.title()}: {metric}, mean", error, "≤", 3


def check_targets(summary: pd.DataFrame) -> pd.DataFrame:
    """Check each target that has results, separately for the tuning and the held-out data sets."""
    rows = [
        (split, title, value, f"{relation} {bound}", RELATIONS[relation](round(value, 9), bound))
        for split, cases in summary.groupby("Data sets", sort=False)
        for title, value, relation, bound in _list_targets(cases)
    ]
    table = pd.DataFrame(rows, columns=["Data sets", "Target", "Value", "Bound", "Met"])
    # tabulate would print the string "False" as True.
    table["Met"] = table["Met"].map({True: "yes", False: "no"})
    return table.dropna().set_index(["Data sets", "Target"])
