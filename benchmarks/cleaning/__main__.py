"""Measure CleanedClassifier beside no cleaning and cleanlab, and print the tables."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.cleaning.cases import CASES
from benchmarks.cleaning.methods import CLEANERS, ESTIMATORS, METHODS
from benchmarks.common import command, tables
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore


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


def main(argv: Sequence[str] | None = None) -> None:
    parser = command.build_parser("cleaning", __doc__, CASES, METHODS)
    options = parser.parse_args(argv)
    with command.report_errors(parser) as failed_jobs:
        store = ResultStore(options.results or RESULTS_DIRECTORY / "cleaning.jsonl")
        cases = command.select_cases(CASES, options.cases, options.held_out)
        failed_jobs += command.run_trials(options, cases, METHODS, store)
        if (accuracies := compute_accuracies(store.read_frame())).empty:
            return
        summary = tables.format_table(summarize_accuracies(accuracies))
        tables.print_tables({"cases": tables.format_table(accuracies), "cleaning": summary})
        if not options.results:
            tables.write_tables({"cleaning": summary})


if __name__ == "__main__":
    main()
