import pandas as pd
import pytest

from benchmarks import ablation
from benchmarks.common.store import ResultStore
from sklearn_lgd._algorithms.constants import DEFAULT_CONSTANTS


@pytest.mark.parametrize("overrides", ablation.MECHANISMS.values(), ids=ablation.MECHANISMS)
def test_each_override_changes_an_existing_constant_or_parameter(overrides):
    default, ablated = (ablation.build_ablated_model(x, None) for x in ({}, overrides))
    assert default._constants == DEFAULT_CONSTANTS
    before, after = (vars(model._constants) | model.get_params() for model in (default, ablated))
    assert {name for name in before if before[name] != after[name]} == set(overrides)


def test_table_reports_differences_from_the_default():
    accuracies = {"labelme": (0.8, 0.7), "hausa": (0.5, 0.52)}
    records = pd.DataFrame(
        {"case": case, "method": method, "seed": 0, "accuracy": accuracy}
        for case, pair in accuracies.items()
        for method, accuracy in zip(("default", "refinement"), pair, strict=True)
    )
    row = ablation.build_table(records, list(accuracies)).loc["refinement"]
    assert row[["Accuracy, real noise", "Accuracy, worst case"]].tolist() == ["-4.0", "-10.0"]


def test_replaced_constant_reaches_the_fit(tmp_path):
    path = tmp_path / "results.jsonl"
    arguments = ["--cases", "digits-tiny", "--seeds", "0", "--results", str(path), "--methods"]
    ablation.main([*arguments, "default", "folds"])
    default, ablated = ResultStore(path).read_frame().noise_rate
    assert default != ablated
