"""Print the tables of the current accuracy results, and write those of the manual."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common.methods import METHODS
from benchmarks.common.store import RESULTS_DIRECTORY, RESULTS_VERSION, ResultStore
from benchmarks.common.tables import DOCS_DIRECTORY, format_table, print_tables, write_tables
from benchmarks.compare.summary import compute_gain, select_groups, summarize_cases
from benchmarks.compare.targets import check_targets

RESULTS_PATH = RESULTS_DIRECTORY / "accuracy.jsonl"
MANUAL_TABLES = ("real-noise", "accuracy", "label-issues")
GROUPS = ("real", "injected", "clean", "hard")


def _select_accuracy(summary: pd.DataFrame) -> pd.DataFrame:
    names = ["early-stopping", "cleanlab", "drop-high-loss", "best", "default", "clean-labels"]
    titles = {name: method.title for name, method in METHODS.items()} | {"best": "Best baseline"}
    return format_table(summary["accuracy"][names].rename(columns=titles))


def _pair_metrics(summary: pd.DataFrame, baseline: str, **titles: str) -> pd.DataFrame:
    """Build a column of "baseline / default" cells for each metric in ``titles``."""
    cells = {m: format_table(summary[m], 2 if m == "log_loss" else 1) for m in titles}
    pairs = {titles[m]: table[baseline] + " / " + table["default"] for m, table in cells.items()}
    return pd.DataFrame(pairs, summary.index).fillna("n/a")


def build_tables(summary: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the tables by name. Group means include only the cases that cleanlab ran."""
    groups = summary[summary["accuracy", "cleanlab"].notna()].groupby(["Group", "Data sets"])
    order = [(group, split) for group in GROUPS for split in ("tuning", "held-out")]
    means = groups.mean().reindex(order).dropna(how="all")
    counts = groups.size().reindex(means.index).to_frame("Cases")
    real = select_groups(summary, "real").droplevel("Group").sort_index(ascending=[False, True])
    issues = {"f1": "F1", "average_precision": "Average precision"}
    rates = {"flagged": "Flagged", "noise_rate": "Estimated noise"}
    titles = {"true_noise_rate": "True noise", "quality_ece": "Label ECE", "ece": "Test ECE"}
    ours = format_table(means.xs("default", axis=1, level=1)[list(titles)].rename(columns=titles))
    harm = {metric: metric for metric in ("accuracy", "balanced_accuracy", "log_loss")}
    return {
        "real-noise": _select_accuracy(real).join(_pair_metrics(real, "cleanlab", f1="F1")),
        "accuracy": counts.join(_select_accuracy(means)),
        "label-issues": _pair_metrics(means, "cleanlab", **issues, **rates).join(ours),
        "cases": _select_accuracy(summary).join(_pair_metrics(summary, "cleanlab", **issues)),
        "no-harm": _pair_metrics(select_groups(summary, "clean", "hard"), "early-stopping", **harm),
        "targets": format_table(check_targets(summary), decimals=2),
    }


def plot_gains(summary: pd.DataFrame) -> Figure:
    """Plot each case's accuracy minus that of its best baseline."""
    figure = Figure((10, 9.5), layout="constrained")
    axes = figure.subplot_mosaic([[group, "injected"] for group in ("real", "clean", "hard")])
    for group in GROUPS:
        gains = compute_gain(select_groups(summary, group), "accuracy", "best").sort_values()
        colors = ["C0" if split == "tuning" else "C1" for split, _, _ in gains.index]
        bars = axes[group].barh(gains.index.get_level_values("Case"), gains, color=colors)
        axes[group].bar_label(bars, fmt="{:+z.1f}", padding=2, fontsize=7)
        axes[group].axvline(0, color="black", linewidth=0.6)
        axes[group].margins(x=0.12, y=0.01)
        axes[group].tick_params(labelsize=8)
        axes[group].set_title(group)
    figure.supxlabel("Accuracy minus the best baseline's, points (blue: tuning; orange: held-out)")
    return figure


def plot_label_issues(summary: pd.DataFrame) -> Figure:
    """Plot each case's F1 against cleanlab's, and its estimated against its true noise rate."""
    figure = Figure((9, 4.2), layout="constrained")
    f1_ax, rate_ax = figure.subplots(1, 2)
    for group, marker in zip(GROUPS, "os^x", strict=True):
        cases, style = select_groups(summary, group), {"marker": marker, "alpha": 0.7, "s": 22}
        f1_ax.scatter(cases["f1", "cleanlab"], cases["f1", "default"], label=group, **style)
        rate_ax.scatter(cases["true_noise_rate"].default, cases["noise_rate"].default, **style)
    for ax in (f1_ax, rate_ax):
        ax.axline((0, 0), slope=1, color="0.5", linewidth=0.8)
    f1_ax.set(xlabel="F1 of cleanlab, %", ylabel="F1 of LGDClassifier, %")
    rate_ax.set(xlabel="True noise rate, %", ylabel="noise_rate_, %")
    f1_ax.legend()
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("tables", nargs="*", help="print only these, such as: targets no-harm")
    parser.add_argument("--results", type=Path, help="another JSON Lines file than the project's")
    parser.add_argument("--out", type=Path, dest="output_directory", help="write all tables there")
    parser.add_argument(
        "--results-version",
        type=int,
        default=RESULTS_VERSION,
        help="report an earlier version of the package's results; docs/ is then not updated",
    )
    options = parser.parse_args(argv)
    store = ResultStore(options.results or RESULTS_PATH, results_version=options.results_version)
    if (summary := summarize_cases(store.read_frame())).empty:
        parser.error(
            f"{store.path} has no result of the method 'default' with results_version="
            f"{store.results_version}. Run python -m benchmarks.compare --methods default."
        )
    tables = build_tables(summary)
    if unknown := set(options.tables) - set(tables):
        parser.error(f"No table is named {min(unknown)!r}; there are: {', '.join(tables)}.")
    print_tables({name: tables[name] for name in options.tables or tables})
    if options.output_directory:
        write_tables(tables, options.output_directory)
    elif not options.results and options.results_version == RESULTS_VERSION:
        write_tables({name: tables[name] for name in MANUAL_TABLES}, DOCS_DIRECTORY / "tables")
        for name, plot in {"accuracy-gains": plot_gains, "label-issues": plot_label_issues}.items():
            plot(summary).savefig(DOCS_DIRECTORY / "images" / f"{name}.png", dpi=100)
