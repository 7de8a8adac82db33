"""Compare a fit on 500 given labels with one that also gets up to 3,500 unlabeled samples."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import tables
from benchmarks.common.benchmark import Benchmark
from benchmarks.common.cases import CASES as ALL_CASES
from benchmarks.common.methods import Method, Trial, fit_and_predict
from benchmarks.common.results import FitResult
from benchmarks.deep.cases import CASES as DEEP_CASES
from sklearn_lgd import LGDClassifier

LABELED_COUNT, UNLABELED_COUNT = 500, 3500
CASES = {
    name: (ALL_CASES | DEEP_CASES)[name]
    for name in (
        *("agnews", "cifar10n-features", "trec", "fashion-sym40", "letter-sym40"),
        *("nursery-sym30", "waveform_40-pairs30", "fashion-cnn-sym50"),
        *("polarity", "sleep-sym30", "mfeat_factors-sym30"),
    )
}


def fit_lgd(unlabeled_count: int, trial: Trial) -> FitResult:
    """Fit on the first samples, which are in random order, and hide all but the first labels."""
    data = trial.data.select_train(slice(LABELED_COUNT + unlabeled_count))
    data = replace(data, y=np.where(np.arange(len(data.y)) < LABELED_COUNT, data.y, -1))
    augmentation = getattr(trial.case, "augmentation", None)
    model = LGDClassifier(
        trial.build_net(), missing_label=-1, augmentation=augmentation, random_state=trial.seed
    )
    result = fit_and_predict(model, data)
    # A rare class may have no label, and then has no column.
    columns = np.eye(data.n_classes)[model.classes_]
    return replace(result, probabilities=result.probabilities @ columns)


METHODS = {
    "labeled": Method("Labeled samples alone", "ours", partial(fit_lgd, 0)),
    "default": Method("With unlabeled samples", "ours", partial(fit_lgd, UNLABELED_COUNT)),
}


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Tabulate the test accuracy of each case, with ``*`` after a held-out one."""
    means = tables.compute_means(records, "accuracy", CASES, list(METHODS)).dropna()
    means = means.rename(
        index=lambda name: name + "*" * CASES[name].is_held_out,
        columns=lambda name: METHODS[name].title,
    )
    means.loc["Mean"] = means.mean()
    return {"unlabeled": tables.format_table(means)}


BENCHMARK = Benchmark("unlabeled", __doc__, CASES, METHODS, build_tables)

if __name__ == "__main__":
    BENCHMARK.run_command()
