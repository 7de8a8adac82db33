"""Disable each mechanism of the default method in turn, and print the change in the metrics."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import pandas as pd

from benchmarks.common import tables
from benchmarks.common.benchmark import Benchmark
from benchmarks.common.cases import CASES as ALL_CASES
from benchmarks.common.methods import Method, Trial, fit_lgd
from benchmarks.common.results import FitResult
from sklearn_lgd._constants import Constants

#: The constants, or the parameters of ``LGDClassifier``, that disable each mechanism.
MECHANISMS: dict[str, dict[str, Any]] = {
    "refinement": {"refine": False},
    "weight-averaging": {"averaging": False},
    "mixup": {"mixup": 0},
    "intrusion": {"intrusion_cost": 0.0},
    "folds": {"max_fold_sample_count": 0},
    "sharpening": {"inverse_temperature": 1.0},
    "anchors": {"anchor_fraction": 1.0},
    "class-sizes": {"class_size_steps": 0},
    "given-labels": {"given_label_gain": 0.0},
    "warm-up": {"warmup_steps": 0},
    "updates": {"update_count": 1, "recording_rate": 0.0},
}
CASES = {name: replace(case, seeds=(0, 1, 2)) for name, case in ALL_CASES.items()}
DEFAULT_CASES = (
    *("labelme", "agnews", "digits-pairs30", "digits-sym70"),
    *("ordinal", "digits-tiny", "fashion-rare"),
)


def fit_ablated_model(overrides: dict[str, Any], trial: Trial) -> FitResult:
    constants = {name: x for name, x in overrides.items() if hasattr(Constants, name)}
    with ExitStack() as patches:
        for name, value in constants.items():
            patches.enter_context(patch.object(Constants, name, value))
        return fit_lgd(trial, **{name: overrides[name] for name in overrides.keys() - constants})


METHODS = {
    name: Method(name, "ours", partial(fit_ablated_model, overrides))
    for name, overrides in {"default": {}, **MECHANISMS}.items()
}


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Tabulate each metric without a mechanism minus the default's, averaged over the cases."""

    def compute_changes(metric: str, *groups: str) -> pd.DataFrame:
        names = [name for name, case in CASES.items() if not groups or case.group in groups]
        means = tables.compute_means(records, metric, names, list(METHODS))
        return means[list(MECHANISMS)].sub(means["default"], axis=0)

    columns = {
        "Accuracy, real noise": compute_changes("accuracy", "real").mean(),
        "Accuracy, injected noise": compute_changes("accuracy", "injected").mean(),
        "Accuracy, hard cases": compute_changes("accuracy", "clean", "hard").mean(),
        "Accuracy, worst case": compute_changes("accuracy").min(),
        "F1": compute_changes("f1").mean(),
        "Label ECE": compute_changes("quality_ece").mean(),
    }
    return {"ablation": tables.format_table(pd.DataFrame(columns).rename_axis("Without"))}


BENCHMARK = Benchmark(
    "ablation", __doc__, CASES, METHODS, build_tables, default_cases=DEFAULT_CASES
)

if __name__ == "__main__":
    BENCHMARK.run_command()
