"""The tables and the plot of the review benchmark."""

from pathlib import Path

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


def compute_paired_means(records: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Average in percent over the seeds that all results of a case share: a row a case."""
    by_seed = records.pivot(index=["case", "seed"], columns=["method", "variant"], values=metric)
    is_expected = by_seed.notna().groupby("case").transform("any")
    is_complete = (by_seed.notna() == is_expected).all(axis=1)
    return 100 * by_seed[is_complete].groupby("case").mean().rename_axis("Case")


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
    table = table.dropna().rename(lambda name: name + "*" * CASES[name].is_held_out)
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
    """Build the tables by name. "review" is the manual's."""
    records = records.reindex(columns=records.columns.union(["budget"]))
    tables = {}
    if len(reviews := select_reviews(records)):
        metrics = ["accuracy", "f1", "noise_rate_error", "quality_ece"]
        groups = reviews.groupby(["variant", "method"])
        tables["review"] = build_manual_table(reviews)
        tables["budgets"] = (100 * groups[metrics].mean()).assign(fits=groups.size())
        tables["accuracy-changes"] = compute_accuracy_changes(reviews)
    if len(grouped := records[records.variant == "groups"]):
        tables["groups"] = 100 * grouped.groupby(["case", "method"])[["recall", "precision"]].mean()
    if len(audits := records[records.variant.isin(audit.MODELS)]):
        for metric in ("f1", "average_precision"):
            table = compute_paired_means(audits, metric).sort_index(axis=1, level="variant")
            table.loc["Mean"] = table.mean()
            tables[f"audit-{metric}"] = table.set_axis(table.columns.map(", ".join), axis=1)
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
