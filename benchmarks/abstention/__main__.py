"""Measure abstention and cleaning beside their baselines, and print the tables."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.abstention.cases import CASES, CLEANERS, RATES
from benchmarks.abstention.methods import METHODS
from benchmarks.abstention.metrics import score_abstention
from benchmarks.common import command, tables
from benchmarks.common.benchmark import Benchmark


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the tables by name. The first is the manual's."""

    def build_table(names: Sequence[str], pattern: str = "*", **metrics: str) -> pd.DataFrame:
        methods, cases = {n: METHODS[n] for n in names}, command.select_cases(CASES, [pattern])
        return tables.format_table(tables.build_method_table(records, cases, methods, metrics), 2)

    metrics = {"aurc": "AURC", "abstained": "Abstained", "selective_accuracy": "Selective accuracy"}
    metrics |= {"precision": "Precision", "recall": "Recall"}
    cleaning = {"kept": "Samples kept", "residual_noise": "Residual noise", "accuracy": "Accuracy"}
    return {
        "abstention": build_table(["softmax", "lq", "paper", "default"], **metrics),
        "requested-rates": build_table(list(RATES), abstained="Abstained"),
        "cleaning": build_table(["softmax", "lq", *CLEANERS], "*-uniform", **cleaning),
    }


BENCHMARK = Benchmark("abstention", __doc__, CASES, METHODS, build_tables, score_abstention)

if __name__ == "__main__":
    BENCHMARK.run_command()
