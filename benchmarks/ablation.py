"""Disable each mechanism of the default method in turn, and print the change in the metrics."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import pandas as pd

from benchmarks.common import command, tables
from benchmarks.common.cases import CASES
from benchmarks.common.methods import Method, Trial, fit_lgd
from benchmarks.common.results import FitResult
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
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
    "updates": {"update_count": 1, "recording_rate": 0.0},
}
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


def build_table(records: pd.DataFrame, cases: Sequence[str]) -> pd.DataFrame:
    """Tabulate each metric without a mechanism minus the default's, averaged over ``cases``."""

    def compute_changes(metric: str, *groups: str) -> pd.DataFrame:
        names = [name for name in cases if not groups or CASES[name].group in groups]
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
    return tables.format_table(pd.DataFrame(columns).rename_axis("Without"))


def main(argv: Sequence[str] | None = None) -> None:
    parser = command.build_parser("ablation", __doc__, CASES, METHODS)
    parser.set_defaults(cases=DEFAULT_CASES, seeds=[0, 1, 2])
    options = parser.parse_args(argv)
    with command.report_errors(parser) as failed_jobs:
        store = ResultStore(options.results or RESULTS_DIRECTORY / "ablation.jsonl")
        cases = command.select_cases(CASES, options.cases, options.held_out)
        failed_jobs += command.run_trials(options, cases, METHODS, store)
        tables.print_tables(results := {"ablation": build_table(store.read_frame(), list(cases))})
        if not options.results and options.cases == DEFAULT_CASES:
            tables.write_tables(results)


if __name__ == "__main__":
    main()
