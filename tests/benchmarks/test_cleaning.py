import pandas as pd
import pytest

from benchmarks.cleaning import __main__ as cleaning
from benchmarks.cleaning.methods import METHODS
from benchmarks.common.cases import Case
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.methods import Trial
from benchmarks.common.results import score_result


@pytest.mark.parametrize("cleaner", ["none", "cleanlab", "cleaned"])
def test_probabilities_have_a_column_for_class_without_training_samples(blobs_csv, cleaner):
    trial = Trial(Case("real", create_csv_loader(blobs_csv)), blobs_csv.parent, seed=0)
    trial.data = trial.data.select_train((trial.data.y > 0) & (trial.data.y_clean > 0))
    result = METHODS[f"neighbors-{cleaner}"].fit(trial)
    assert not result.probabilities[:, 0].any()
    assert score_result(result, trial.data)["accuracy"] == pytest.approx(2 / 3, abs=0.06)


def test_summary_has_means_and_worst_differences_of_complete_cases():
    accuracies = {
        "churn-clean": [0.9, 0.8, 0.9],
        "led24-clean": [0.7, 0.8, 0.68],
        "adult-clean": [1],
    }
    records = pd.DataFrame(
        {"case": case, "method": f"forest-{cleaner}", "seed": 0, "accuracy": accuracy}
        for case, values in accuracies.items()
        for cleaner, accuracy in zip(["none", "cleanlab", "cleaned"], values, strict=False)
    )
    summary = cleaning.summarize_accuracies(cleaning.compute_accuracies(records))
    assert summary.index.tolist() == [("tuning", "clean", "Random forest")]
    assert summary.iloc[0].tolist() == pytest.approx([80, 80, 79, -10, -2])
