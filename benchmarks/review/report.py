"""The tables and the plot of the review benchmark."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common.cases import CASES
from benchmarks.common.tables import format_table
from benchmarks.review import audit, budget

#: The column title of each method and variant in the manual's table.
_COLUMNS = {
    ("verified", "none-0"): "No review",
    ("early-stopping", "random-100"): "Early stopping",
    ("fine-tuning", "random-100"): "Fine-tuning",
    ("cleanlab", "random-100"): "cleanlab",
    ("verified", "random-100"): "Verified labels",
}
_STRATEGY_TITLES = {"random": "Random", "half": "Half of each", "worst": "Worst first"}
_COMPARISON_TITLES = {
    "noisy_gain": "Gain on given labels",
    "true_gain": "Gain on true labels",
    "positive_rate": "Interval above 0",
    "negative_rate": "Interval below 0",
    "selection_rate": "Search selects it",
}
_GROUP_METHOD_TITLES = {
    "cleanlab": "cleanlab with GroupKFold",
    "groups": "With groups",
    "no-groups": "Without groups",
}
#: The tables that are written to the manual.
MANUAL_TABLES = (
    "review",
    "review-rounds",
    "review-groups",
    "review-audit",
    "accuracy-intervals",
    "model-comparison",
)


def compute_paired_means(records: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Average in percent over the seeds that all results of a case share: a row a case."""
    by_seed = records.pivot(index=["case", "seed"], columns=["method", "variant"], values=metric)
    is_expected = by_seed.notna().groupby("case").transform("any")
    is_complete = (by_seed.notna() == is_expected).all(axis=1)
    return 100 * by_seed[is_complete].groupby("case").mean().rename_axis("Case")


def mark_held_out(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(lambda name: name + "*" * CASES[name].is_held_out).rename_axis("Case")


def build_rounds_table(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the mean error counts, and the lowest one of any seed and round relative to none."""
    counts = np.stack(records.error_counts.tolist())
    ratios = 100 * counts[:, 1:].min(axis=1) / counts[:, 0].clip(min=1)
    records = records.assign(first=counts[:, 0], last=counts[:, -1], ratio=ratios)
    table = records.pivot_table("last", "case", "variant").rename(columns=_STRATEGY_TITLES)
    table.insert(0, "No review", records.groupby("case")["first"].mean())
    table["Lowest (%)"] = records.groupby("case").ratio.min()
    return mark_held_out(table.round().astype("Int64"))


def build_interval_table(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the coverage and the relative width over the cases, by number of verified labels."""
    counts = records.variant.str.split().str[0].astype(int).rename("Verified labels")
    columns = {
        "Coverage": ("coverage", "mean"),
        "Lowest coverage": ("coverage", "min"),
        "Coverage of the gain": ("gain_coverage", "mean"),
        "Wilson's coverage": ("wilson_coverage", "mean"),
        "Width against Wilson's": ("width_ratio", "mean"),
        "Largest such width": ("width_ratio", "max"),
    }
    return 100 * records.groupby(counts).agg(**columns)


def build_audit_table(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each method's F1 and average precision, for each audited model."""
    parts = []
    for metric, title in {"f1": "F1", "average_precision": "Average precision"}.items():
        means = compute_paired_means(records, metric).sort_index(axis=1, level="variant")
        titles = [f"{title}: {method}, {model}" for method, model in means.columns]
        parts.append(means.set_axis(titles, axis=1))
    table = mark_held_out(pd.concat(parts, axis=1))
    table.loc["Mean"] = table.mean()
    return table


def build_manual_table(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the real-noise cases with 100 random verified labels."""
    is_selected = records.set_index(["method", "variant"]).index.isin(list(_COLUMNS))
    records = records[is_selected & records.case.map(lambda name: CASES[name].group == "real")]
    columns = pd.MultiIndex.from_tuples(_COLUMNS)
    parts = {
        metric: compute_paired_means(records, metric).reindex(columns=columns)
        for metric in ("accuracy", "noise_rate_error", "quality_ece")
    }
    table = parts["accuracy"].set_axis(list(_COLUMNS.values()), axis=1)
    table["Noise rate error"] = parts["noise_rate_error"].iloc[:, -1]
    table["Label quality ECE"] = parts["quality_ece"].iloc[:, -1]
    table = mark_held_out(table.dropna())
    table.loc["Mean"] = table.mean()
    return table


def compute_accuracy_changes(records: pd.DataFrame) -> pd.DataFrame:
    """Return each review's accuracy minus that of the same seed without a review, in points."""
    ours = records[records.method.isin(["verified", "trusted"])]
    unreviewed = ours[ours.budget == 0].groupby(["case", "seed"]).accuracy.first().rename("base")
    ours = ours[ours.budget > 0].join(unreviewed, on=["case", "seed"]).dropna(subset="base")
    changes = (100 * (ours.accuracy - ours.base)).groupby([ours.method, ours.variant, ours.case])
    return changes.agg(["mean", "count"]).set_axis(["Accuracy change", "Seeds"], axis=1)


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the tables by name."""
    records = records.reindex(columns=records.columns.union(["budget"]))
    tables = {}
    if len(reviews := select_reviews(records)):
        metrics = ["accuracy", "f1", "noise_rate_error", "quality_ece"]
        groups = reviews.groupby(["variant", "method"])
        tables["review"] = build_manual_table(reviews)
        tables["budgets"] = (100 * groups[metrics].mean()).assign(fits=groups.size())
        tables["accuracy-changes"] = compute_accuracy_changes(reviews)
    if len(rounds := records[records.method == "rounds"]):
        tables["review-rounds"] = build_rounds_table(rounds)
    if len(intervals := records[records.method == "interval"]):
        tables["accuracy-intervals"] = build_interval_table(intervals)
    if len(comparisons := records[records.method == "comparison"]):
        means = 100 * comparisons.groupby("case")[list(_COMPARISON_TITLES)].mean()
        tables["model-comparison"] = mark_held_out(means.rename(columns=_COMPARISON_TITLES))
    if len(grouped := records[records.variant == "groups"]):
        means = 100 * grouped.groupby(["case", "method"])[["recall", "precision"]].mean()
        means = means.rename(columns=str.title).rename(_GROUP_METHOD_TITLES, level="method")
        tables["review-groups"] = means.rename_axis(["Case", "Method"])
    if len(audits := records[records.variant.isin(audit.MODELS)]):
        tables["review-audit"] = build_audit_table(audits)
    if len(timings := records[records.case == audit.TIMING_CASE]):
        tables["audit-time"] = timings.groupby("method")[["cpu_seconds"]].median()
    return {name: format_table(table) for name, table in tables.items()}


def select_reviews(records: pd.DataFrame) -> pd.DataFrame:
    reviews = records[records.variant.str.fullmatch(r"\w+-\d+")]
    if reviews.empty:
        return reviews
    return reviews.assign(noise_rate_error=(reviews.noise_rate - reviews.true_noise_rate).abs())


def plot_budgets(records: pd.DataFrame, cases: list[str], path: Path) -> None:
    """Plot the means over ``cases``, on the seeds where every plotted point has a result."""
    reviews = select_reviews(records[records.case.isin(cases)])
    lines = [("verified", strategy) for strategy in _STRATEGY_TITLES]
    lines += [(name, "random") for name, method in budget.METHODS.items() if method.role != "ours"]
    variants = [(name, f"{s}-{b}") for name, s in lines for b in budget.BUDGETS if b]
    variants += sorted({(name, "none-0") for name, _ in lines})
    reviews = reviews[reviews.set_index(["method", "variant"]).index.isin(variants)]
    reviews = reviews[reviews.groupby(["case", "seed"]).method.transform("size") == len(variants)]
    if set(reviews.case) != set(cases):
        return
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    titles = {"accuracy": "Test accuracy", "f1": "Label-issue F1"}
    titles["noise_rate_error"] = "Absolute error of the noise rate"
    for axes, (metric, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        means = compute_paired_means(reviews, metric).mean()
        for name, strategy in lines:
            method = budget.METHODS[name]
            values = [means[name, f"{strategy if b else 'none'}-{b}"] for b in budget.BUDGETS]
            label = f"{method.title}, {_STRATEGY_TITLES[strategy].lower()}"
            style = "o-" if method.role == "ours" else ".--"
            axes.plot(budget.BUDGETS, values, style, label=label)
        axes.set(xlabel="Verified labels", title=f"{title} (%)")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=120)
