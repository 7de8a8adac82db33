"""Plots of the stored records, in the layout of the paper's figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.paper.tables import Records, expand_rules, get_rule_title
from sklearn_lgd import LoRCurveDisplay

COLORS = {"paper": "C1", "guarded": "C2"}


def plot_patterns(records: Records) -> Figure:
    """Plot Figure 2: training accuracy by pattern, and the first run's initial gradients."""
    figure = Figure((9, 3.6), layout="constrained")
    curves, gradients = figure.subplots(1, 2, width_ratios=(3, 2))
    for name, first_run in records[0]["patterns"].items():
        runs = 100 * np.array([record["patterns"][name]["accuracy"] for record in records])
        epochs = np.arange(1, runs.shape[1] + 1)
        curves.plot(epochs, runs.mean(axis=0), label=f"{name} labels")
        curves.fill_between(epochs, runs.min(axis=0), runs.max(axis=0), alpha=0.2)
        gradients.scatter(*np.transpose(first_run["tsne"]), s=14)
    curves.set(xlabel="Epoch", ylabel="Training accuracy, %", ylim=(0, 102))
    curves.legend()
    gradients.set(title="Batch gradients before training (t-SNE)", xticks=[], yticks=[])
    return figure


def draw_validation_sets(ax: Any, selections: pd.DataFrame) -> None:
    """Draw a panel of Figure 4: accuracy against validation set size, with LGD as bands."""
    statistics = selections.groupby("rule", sort=False).accuracy.agg(["mean", "std"]).fillna(0)
    clean = statistics.filter(like="validation", axis=0)
    sizes = [int(rule.split()[1]) for rule in clean.index]
    ax.errorbar(sizes, *clean.T.to_numpy(), marker="o", capsize=3, label="Clean validation set")
    for rule in statistics.index.intersection(list(COLORS)):
        mean, std = statistics.loc[rule]
        ax.axhline(mean, color=COLORS[rule], label=get_rule_title(rule))
        ax.axhspan(mean - std, mean + std, color=COLORS[rule], alpha=0.15, linewidth=0)
    ax.set_xscale("log")


def draw_betas(ax: Any, selections: pd.DataFrame) -> None:
    """Draw accuracy against beta, with a band of one standard deviation."""
    for rule, fits in selections[selections.beta > 0].groupby("rule", sort=False):
        accuracy, color = fits.groupby("beta").accuracy, COLORS[rule]
        mean, std = accuracy.mean(), accuracy.std()
        ax.plot(mean, marker="o", color=color, label=get_rule_title(rule))
        ax.fill_between(mean.index, mean - std, mean + std, color=color, alpha=0.15, linewidth=0)
    for rule, fits in selections[selections.rule.str.startswith("validation")].groupby("rule"):
        ax.axhline(fits.accuracy.mean(), color="C0", label=get_rule_title(rule))
    oracle = selections[selections.rule == "oracle-epoch"].accuracy.mean()
    ax.axhline(oracle, color="0.3", linestyle="--", label="Oracle epoch without label shifting")


def plot_panels(draw_panel: Callable[..., None], xlabel: str, records: Records) -> Figure:
    """Call ``draw_panel(ax, selections)`` for each loss and noise, in up to four columns."""
    groups = expand_rules(records).groupby(["loss", "noise"], sort=False)
    n_rows, n_columns = -(-len(groups) // 4), min(4, len(groups))
    figure = Figure((10, 1 + 2.4 * n_rows), layout="constrained")
    for index, ((loss, noise), selections) in enumerate(groups, start=1):
        draw_panel(ax := figure.add_subplot(n_rows, n_columns, index), selections)
        ax.set_title(f"{noise}, {loss}", fontsize="medium")
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel("Test accuracy, %", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def plot_curves(records: Records) -> Figure:
    """Plot Figure 5: the first run's accuracies and LoR under each noise."""
    runs = [record for record in records if record["seed"] == records[0]["seed"]]
    figure = Figure((5 * len(runs), 5.5))
    for ax, record in zip(figure.subplots(1, len(runs), squeeze=False)[0], runs, strict=True):
        history, epoch = record["history"], record["rules"]["paper"][0]
        LoRCurveDisplay(history=history, best_epoch=epoch, name=record["noise"]).plot(ax)
        peak = [int(np.argmax(history["test"]))]
        ax.plot(history["epoch"], history["test"], "k-o", markevery=peak, label="test samples")
        ax.get_legend().remove()
    figure.legend(*ax.get_legend_handles_labels(), loc="upper center", ncols=4, frameon=False)
    figure.tight_layout(rect=(0, 0, 1, 0.95))
    return figure
