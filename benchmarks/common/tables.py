"""Means over seeds of the stored records, and their output as text and CSV tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from benchmarks.common.methods import Method

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
#: Every other metric is a fraction, and is reported in percent.
UNSCALED_METRICS = ("log_loss", "seconds", "cpu_seconds", "best_epoch", "steps")


def compute_means(
    records: pd.DataFrame, metric: str, cases: Iterable[str], methods: Sequence[str]
) -> pd.DataFrame:
    """Average ``metric`` over seeds: a row a case, a column a method, NaN where none is stored.

    Seeds differ in samples and noise, so a case uses only the seeds that all its methods share.
    """
    rows = records[records.method.isin(methods)].reindex(columns=["case", "method", "seed", metric])
    n_in_case = rows.groupby("case").method.transform("nunique")
    rows = rows[rows.groupby(["case", "seed"]).method.transform("nunique") == n_in_case]
    means = rows.astype({metric: float}).groupby(["case", "method"])[metric].mean().unstack()
    means = means.reindex(index=list(cases), columns=methods).astype(float).rename_axis("Case")
    return means * (1 if metric in UNSCALED_METRICS else 100)


def build_method_table(
    records: pd.DataFrame,
    cases: Iterable[str],
    methods: Mapping[str, Method],
    metrics: Mapping[str, str],
) -> pd.DataFrame:
    """Build a row for each case and method, and a column for each title in ``metrics``."""
    columns = {
        title: compute_means(records, metric, cases, list(methods)).stack()
        for metric, title in metrics.items()
    }
    table = pd.DataFrame(columns).rename_axis(["Case", "Method"])
    return table.rename(index=lambda name: methods[name].title, level="Method")


def format_table(values: pd.DataFrame, decimals: int = 1) -> pd.DataFrame:
    """Format the floats in ``values``, and drop the rows that have no value."""

    def format_cell(value: object) -> str:
        # A single hyphen would start a list in reStructuredText.
        text = f"{value:z.{decimals}f}" if isinstance(value, float) else str(value)
        return "n/a" if pd.isna(value) else text

    return values.dropna(how="all").map(format_cell).astype(str)


def print_tables(tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        if not table.empty:
            rows = table.reset_index()
            options = {"disable_numparse": True, "maxcolwidths": 60, "maxheadercolwidths": 14}
            print(f"{name}\n\n{tabulate(rows, 'keys', showindex=False, **options)}\n")


def write_tables(
    tables: Mapping[str, pd.DataFrame], output_directory: Path = DOCS_DIRECTORY / "tables"
) -> None:
    """Write each table to ``output_directory/<name>.csv``."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(output_directory / f"{name}.csv", lineterminator="\n")
