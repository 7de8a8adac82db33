"""Measure CleanedClassifier beside no cleaning and cleanlab, and print the tables."""

import pandas as pd

from benchmarks.cleaning.cases import CASES
from benchmarks.cleaning.methods import CLEANERS, ESTIMATORS, METHODS
from benchmarks.common import tables
from benchmarks.common.benchmark import Benchmark


def compute_accuracies(records: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each classifier and complete case, and a column for each cleaner."""
    titles = [title for title, _, _ in CLEANERS.values()]
    accuracies = {
        title: tables.compute_means(
            records, "accuracy", CASES, [f"{name}-{cleaner}" for cleaner in CLEANERS]
        ).set_axis(titles, axis=1)
        for name, (title, _) in ESTIMATORS.items()
    }
    return pd.concat(accuracies, names=["Classifier"]).dropna()


def summarize_accuracies(accuracies: pd.DataFrame) -> pd.DataFrame:
    """Average over cases, and add each cleaner's worst difference from no cleaning."""
    cases = [CASES[name] for name in accuracies.index.get_level_values("Case")]
    keys = [
        pd.Index(["held-out" if case.is_held_out else "tuning" for case in cases], name="Tables"),
        pd.Index(["noisy" if case.has_noise else "clean" for case in cases], name="Labels"),
        accuracies.index.get_level_values("Classifier"),
    ]
    gains = accuracies.iloc[:, 1:].sub(accuracies.iloc[:, 0], axis=0)
    return accuracies.groupby(keys).mean().join(gains.groupby(keys).min().add_prefix("Worst, "))


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the table of all complete cases, and the manual's summary of it."""
    if (accuracies := compute_accuracies(records)).empty:
        return {}
    summary = summarize_accuracies(accuracies)
    return {"cases": tables.format_table(accuracies), "cleaning": tables.format_table(summary)}


BENCHMARK = Benchmark("cleaning", __doc__, CASES, METHODS, build_tables)

if __name__ == "__main__":
    BENCHMARK.run_command()
