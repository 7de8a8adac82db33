"""Disable each mechanism of the default method in turn, and print the change in the metrics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.common import command, tables
from benchmarks.common.cases import CASES
from benchmarks.common.methods import Method, fit_lgd
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from sklearn_lgd import LGDClassifier
from sklearn_lgd._algorithms.constants import DEFAULT_CONSTANTS

#: The constants, or the parameters of ``LGDClassifier``, that disable each mechanism.
MECHANISMS: dict[str, dict[str, Any]] = {
    "refinement": {"refine": False},
    "weight-averaging": {"averaging": False},
    "mixup": {"mixup": 0},
    "folds": {"max_standard_error": float("inf"), "fold_sample_range": (0, 1)},
    "duplicate-groups": {"max_duplicate_fraction": 0},
    "sharpening": {"inverse_temperature": 1.0},
    "shrinkage": {"min_shrinkage_weight": 1},
    "label-ranks": {"uniform_range": (-2, -1), "evidence_range": (-2, -1)},
    "minimum-noise-rate": {"weak_persistence_range": (1e9, 2e9)},
    "rare-class-discount": {"max_class_ratio": 1e9},
    "restart": {"max_restart_epoch": 0},
    "target-updates": {"update_count": 1},
    "given-label-weight": {"given_label_weight": 0},
}
DEFAULT_CASES = (
    *("labelme", "hausa", "trec"),
    *("agnews-sym30", "digits-pairs30", "led24-instance30"),
    *("ordinal", "digits-tiny", "fashion-rare", "letter-10-epochs", "fashion-duplicates"),
)


def build_ablated_model(overrides: dict[str, Any], net: Any, **params: Any) -> LGDClassifier:
    constants = {name: x for name, x in overrides.items() if hasattr(DEFAULT_CONSTANTS, name)}
    params |= {name: x for name, x in overrides.items() if name not in constants}
    model = LGDClassifier(net, **params)
    model._constants = replace(DEFAULT_CONSTANTS, **constants)
    return model


METHODS = {
    name: Method(name, "ours", partial(fit_lgd, build_model=partial(build_ablated_model, changes)))
    for name, changes in {"default": {}, **MECHANISMS}.items()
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
    parser.set_defaults(cases=DEFAULT_CASES)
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
