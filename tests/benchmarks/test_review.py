import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from benchmarks.common.cases import CASES, Case
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.methods import Trial
from benchmarks.common.results import FitResult, LabelIssues, Timer
from benchmarks.review import audit, budget, estimates, groups, report
from benchmarks.review.__main__ import main

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def case(blobs_csv, monkeypatch, build_small_net):
    case = Case("real", create_csv_loader(blobs_csv), build_net=build_small_net)
    monkeypatch.setitem(CASES, "blobs", case)
    return case


@pytest.fixture
def run_command(case, tmp_path):
    def run(*arguments):
        path = tmp_path / "results.jsonl"
        main(["--cases", "blobs", "--seeds", "0", "--results", str(path), *arguments])
        return pd.read_json(path, lines=True)

    return run


def test_budget_command_runs_each_method_once(run_command, capsys):
    arguments = ["--budgets", "0", "100", "--strategies", "random"]
    records = run_command(*arguments)
    assert set(records.method) == set(budget.METHODS)
    assert set(records.variant) == {"none-0", "random-100"}
    assert (records.query("budget == 100").f1 > 0.7).all()
    assert "Label quality" in capsys.readouterr().out
    assert len(run_command(*arguments)) == len(records)


def test_rounds_command_counts_errors_after_each_round(run_command, case, tmp_path, capsys):
    counts = np.stack(run_command("--experiment", "rounds").error_counts)
    error_count = case.load_dataset(tmp_path, 0).is_mislabeled.sum()
    assert counts.shape == (2, 4)
    assert counts[0, 0] == counts[1, 0]
    assert ((counts[:, -1] > 0.8 * error_count) & (counts[:, -1] <= error_count)).all()
    assert "Lowest" in capsys.readouterr().out


def test_estimates_command_measures_intervals_and_comparisons(run_command, monkeypatch, capsys):
    monkeypatch.setattr(estimates, "DRAW_COUNT", 20)
    intervals = run_command("--experiment", "estimates").query("method == 'interval'")
    assert len(intervals) == len(estimates.VERIFIED_COUNTS)
    assert (intervals[["coverage", "gain_coverage"]] >= 0.8).all(axis=None)
    assert "Search selects" in capsys.readouterr().out


def test_comparison_prefers_the_model_that_the_given_labels_reject(monkeypatch):
    monkeypatch.setattr(estimates, "DRAW_COUNT", 5)
    y_clean = np.arange(900) % 2
    y = y_clean ^ (np.arange(900) % 3 == 0)
    record = estimates.measure_comparisons(estimates.Predictions(y, y_clean, y_clean, y), 0)
    assert (record["noisy_gain"], record["true_gain"]) == (-0.33333, 0.33333)
    assert (record["positive_rate"], record["negative_rate"], record["selection_rate"]) == (1, 0, 1)


def test_audit_command_scores_both_methods(run_command):
    records = run_command("--experiment", "audit", "--models", "logistic")
    assert set(records.method) == set(audit.METHODS)
    assert (records.average_precision > 0.9).all()


def test_timing_jobs_audit_the_same_simulated_labels():
    records = [job.compute() for job in audit.generate_timing_jobs(0, n_samples=2000)]
    assert [record["f1"] > 0.8 for record in records] == [True, True]


@pytest.mark.parametrize(
    ("strategy", "expected_counts", "worst_count"),
    [
        ("random", [30], 0),
        ("worst", [0, 30], 30),
        ("half", [0, 30], 15),
        ("worst", [0, 10, 20, 30], 30),
    ],
)
def test_strategy_spends_exactly_the_budget(
    case, tmp_path, monkeypatch, strategy, expected_counts, worst_count
):
    masks, round_count = [], max(len(expected_counts) - 1, 1)

    def record_mask(review, is_reviewed):
        masks.append(is_reviewed.copy())
        return FitResult(None, Timer(), LabelIssues(None, np.arange(len(is_reviewed)), 0))

    monkeypatch.setitem(budget.METHODS, "spy", budget.ReviewMethod("Spy", "baseline", record_mask))
    budget.ReviewTrial(Trial(case, tmp_path, 0)).run_review("spy", strategy, 30, round_count)
    assert [mask.sum() for mask in masks] == expected_counts
    assert masks[-1][:worst_count].all()
    assert masks[-1][:30].all() == (worst_count == 30)


def test_labels_are_wrong_by_group(case, tmp_path):
    data = groups.inject_group_noise(case.load_dataset(tmp_path, 0), 0)
    by_group = pd.Series(data.y).groupby(groups.get_groups(data))
    assert_array_equal(by_group.agg(["size", "nunique"]).drop_duplicates(), [[5, 1]])
    assert 0.1 < data.is_mislabeled.mean() < 0.3
    assert len(np.unique(data.X, axis=0)) == len(data.y)


def test_means_use_only_the_seeds_that_all_methods_share():
    rows = [("a", 0, 0.5), ("a", 1, 0.9), ("b", 0, 0.6)]
    records = pd.DataFrame(rows, columns=["method", "seed", "accuracy"]).assign(
        case="c", variant="v"
    )
    assert_array_equal(report.compute_paired_means(records, "accuracy"), [[50, 60]])


def test_plot_is_written_only_when_every_point_has_a_result(tmp_path):
    variants = ["none-0", *(f"{s}-{b}" for s in budget.STRATEGIES for b in budget.BUDGETS if b)]
    index = pd.MultiIndex.from_product([budget.METHODS, variants], names=["method", "variant"])
    records = index.to_frame(index=False).assign(
        case="c", seed=0, **dict.fromkeys(budget.METRICS, 0.5)
    )
    report.plot_budgets(records[1:], ["c"], tmp_path / "partial.png")
    report.plot_budgets(records, ["c"], tmp_path / "complete.png")
    assert [path.name for path in tmp_path.glob("*.png")] == ["complete.png"]
