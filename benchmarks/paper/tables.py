"""The table of each experiment, beside the paper's published accuracies where it has any."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from benchmarks.common.methods import METHODS
from benchmarks.common.store import Record
from benchmarks.common.tables import format_table

type Records = Sequence[Record]

LOSSES = ("cross-entropy", "Lq", "mixup")
#: CIFAR-100 test accuracy in percent: for each noise, (validation set, LGD) for each of LOSSES.
TABLE_6 = {
    "symmetric 0.2": [(55.06, 54.99), (64.53, 64.26), (63.98, 62.52)],
    "symmetric 0.4": [(46.53, 47.89), (56.40, 56.42), (59.90, 59.64)],
    "symmetric 0.6": [(34.41, 35.33), (42.13, 45.90), (46.85, 45.78)],
    "symmetric 0.8": [(17.73, 20.26), (25.87, 28.10), (27.90, 29.35)],
    "asymmetric 0.1": [(62.07, 61.67), (64.80, 64.17), (67.70, 68.94)],
    "asymmetric 0.2": [(59.52, 59.08), (63.25, 64.45), (66.38, 65.85)],
    "asymmetric 0.3": [(56.34, 58.78), (61.12, 62.25), (65.35, 65.72)],
    "asymmetric 0.4": [(50.45, 53.11), (57.22, 60.43), (63.96, 65.57)],
}
#: Clothing1M, in the same form.
TABLE_7 = {"real": [(68.87, 69.65), (71.91, 74.36), (71.35, 73.67)]}


def get_rule_title(rule: str) -> str:
    return METHODS[rule].title if rule in METHODS else f"{int(rule.split()[1]):,} clean samples"


def expand_rules(records: Records) -> pd.DataFrame:
    """Return a row for each record and selection rule, with the accuracy in percent."""
    return pd.DataFrame(
        {**record, "rule": rule, "epoch": epoch, "accuracy": 100 * accuracy}
        for record in records
        for rule, (epoch, accuracy) in record["rules"].items()
    )


def _aggregate_accuracy(records: Records, statistic: str) -> pd.DataFrame:
    groups = expand_rules(records).groupby(["noise", "loss", "rule"], sort=False)
    table = groups.accuracy.agg(statistic).unstack(sort=False)
    return table.rename(columns=get_rule_title).rename_axis(["Noise", "Loss"])


def _format_with_mean(values: pd.DataFrame, decimals: int = 1) -> pd.DataFrame:
    if len(values) > 1:
        values.loc[("Mean", ""), :] = values.mean(skipna=False)
    return format_table(values, decimals).reindex(values.index, fill_value="n/a")


def tabulate_spread(records: Records) -> pd.DataFrame:
    """Tabulate the mean accuracy and its standard deviation over runs."""
    mean, std = (_format_with_mean(_aggregate_accuracy(records, name)) for name in ("mean", "std"))
    return mean + " ±\N{NO-BREAK SPACE}" + std


def tabulate_published(
    source: str, published: Mapping[str, list], records: Records
) -> pd.DataFrame:
    """Tabulate the paper's two accuracies, and then the measured means."""
    measured = _aggregate_accuracy(records, "mean")
    pairs = [published[noise][LOSSES.index(loss)] for noise, loss in measured.index]
    paper = pd.DataFrame(pairs, measured.index, [f"{source}: validation", f"{source}: LGD"])
    return _format_with_mean(paper, decimals=2).join(_format_with_mean(measured))


def tabulate_times(records: Records) -> pd.DataFrame:
    means = expand_rules(records).groupby("rule", sort=False)[["accuracy", "epoch", "seconds"]]
    return format_table(means.mean().rename(index=get_rule_title).rename_axis("Method"))


def tabulate_betas(records: Records) -> pd.DataFrame:
    """Tabulate the mean accuracy and selected epoch at each beta, over all noises and runs.

    The validation baseline does not depend on beta, so its columns are constant.
    """
    selections = expand_rules(records)
    betas = selections.beta[selections.beta > 0].unique()
    columns = {}
    for rule, fits in selections.groupby("rule", sort=False):
        for metric in ("accuracy", "epoch"):
            title = f"{get_rule_title(str(rule))}: {metric}"
            if (fits.beta > 0).all():
                columns[title] = fits.groupby("beta")[metric].mean()
            elif str(rule).startswith("validation"):
                columns[title] = pd.Series(fits[metric].mean(), betas)
    return format_table(pd.DataFrame(columns).rename(index="{:g}".format).rename_axis("beta"))


def tabulate_peaks(records: Records) -> pd.DataFrame:
    """Compare the epoch at the LoR peak with the oracle and the last epoch of the same run."""
    rows = expand_rules(records)
    test = 100 * np.array([history["test"] for history in rows.history])
    columns = {"LoR peak: epoch": rows.epoch, "Oracle: epoch": test.argmax(axis=1) + 1}
    columns |= {"LoR peak: accuracy": rows.accuracy, "Oracle: accuracy": test.max(axis=1)}
    table = pd.DataFrame({"Noise": rows.noise, **columns, "Last: accuracy": test[:, -1]})
    return format_table(table.groupby("Noise", sort=False).mean())


def tabulate_patterns(records: Records) -> pd.DataFrame:
    """Tabulate each pattern's initial gradient, and when and how well it is learned."""
    rows = {}
    for name in records[0]["patterns"]:
        runs = pd.DataFrame(record["patterns"][name] for record in records)
        accuracy = 100 * np.mean(runs.accuracy.tolist(), axis=0)
        rows[name] = {
            "Gradient norm / norm of the sum": f"{runs.norm.mean():.2f}",
            "Gradient cosine with the sum": f"{runs.cosine.mean():.2f}",
            "First epoch above 50%": np.argmax(accuracy > 50) + 1 if max(accuracy) > 50 else "none",
            "Final accuracy": f"{accuracy[-1]:.1f}",
        }
    return pd.DataFrame(rows).T.rename_axis("Labels")
