"""Compare the figures in the README with the benchmark tables."""

import re
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.rst").read_text("utf-8")


def read_table(name):
    return pd.read_csv(ROOT / "docs" / "tables" / f"{name}.csv", dtype=str, index_col="Case")


def test_results_table_matches_the_benchmarks():
    accuracy, review = read_table("real-noise"), read_table("review").drop("Mean")
    columns = ["Early stopping", "cleanlab", "LGDClassifier", "Clean labels"]
    expected = {}
    for case, verified_accuracy in review["Verified labels"].items():
        *methods, clean_accuracy = accuracy.loc[case.removesuffix("*"), columns]
        expected[case] = [*methods, verified_accuracy, clean_accuracy]
    rows = re.findall(r"^(\S+) +[a-z]+((?: +\d+\.\d){5})$", README, re.MULTILINE)
    assert {case: cells.split() for case, cells in rows} == expected


@pytest.mark.parametrize(
    ("table", "case", "template"),
    [
        ("votes-annotators", "Mean", "from {0[Test: Fit on y]} to {0[Test: Fit with votes]} on"),
        ("votes-annotators", "Mean", "{0[Fit with votes]}% correct"),
        ("votes-annotators", "Mean", "CROWDLAB's {0[CROWDLAB]}"),
        ("deep", "cifar10n-cnn", "reaches {0[LGDClassifier]}, against cleanlab's {0[cleanlab]}"),
    ],
)
def test_figure_in_the_text_matches_its_table(table, case, template):
    row = dict(read_table(table).loc[case])
    assert template.format(row) in " ".join(README.split())
