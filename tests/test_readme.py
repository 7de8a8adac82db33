"""Compare the figures in the README with the benchmark tables."""

import re
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.rst").read_text("utf-8")


def read_row(table, *key):
    """Return the row of a table whose first cells are ``key``."""
    frame = pd.read_csv(ROOT / "docs" / "tables" / f"{table}.csv", dtype=str)
    (row,) = frame[(frame.iloc[:, : len(key)] == key).all(axis=1)].to_dict("records")
    return row


def test_results_table_matches_the_benchmarks():
    review = read_row("review", "Mean")
    rows = [
        read_row("accuracy", "real", "tuning"),
        read_row("accuracy", "real", "held-out"),
        review | {"LGDClassifier": review["Verified labels"]},
        read_row("deep", "cifar10n-cnn", "0"),
        read_row("deep", "cifar10n-cnn-weak", "0"),
    ]
    expected = [(row["Early stopping"], row["cleanlab"], row["LGDClassifier"]) for row in rows]
    assert re.findall(r" (\d+\.\d) +(\d+\.\d) +(\d+\.\d)$", README, re.MULTILINE) == expected
    assert re.findall(r"(\d+) \S+ cases", README) == [row["Cases"] for row in rows[:2]]


@pytest.mark.parametrize(
    "template",
    [
        "from {0[Test: Fit on y]} to {0[Test: Fit with votes]} on",
        "{0[Fit with votes]}% correct",
        "CROWDLAB's {0[CROWDLAB]}",
    ],
)
def test_figure_on_votes_matches_its_table(template):
    assert template.format(read_row("votes-annotators", "Mean")) in " ".join(README.split())
