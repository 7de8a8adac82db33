from dataclasses import replace

import pandas as pd
import pytest

from benchmarks import ablation
from benchmarks.common.store import ResultStore
from sklearn_lgd import LGDClassifier
from sklearn_lgd._constants import Constants

CONSTANTS = {name: value for name, value in vars(Constants).items() if name[0] != "_"}


def test_there_are_at_most_29_constants():
    assert len(CONSTANTS) <= 29


@pytest.mark.parametrize("overrides", ablation.MECHANISMS.values(), ids=ablation.MECHANISMS)
def test_each_override_changes_an_existing_constant_or_parameter(overrides):
    defaults = CONSTANTS | LGDClassifier().get_params()
    assert all(defaults[name] != value for name, value in overrides.items())


def test_table_reports_differences_from_the_default():
    accuracies = {"labelme": (0.8, 0.7), "hausa": (0.5, 0.52)}
    records = pd.DataFrame(
        {"case": case, "method": method, "seed": 0, "accuracy": accuracy}
        for case, pair in accuracies.items()
        for method, accuracy in zip(("default", "refinement"), pair, strict=True)
    )
    row = ablation.build_tables(records)["ablation"].loc["refinement"]
    assert row[["Accuracy, real noise", "Accuracy, worst case"]].tolist() == ["-4.0", "-10.0"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_replaced_constant_reaches_the_fit(tmp_path, monkeypatch, build_small_net):
    case = replace(ablation.CASES["digits-tiny"], build_net=build_small_net)
    monkeypatch.setitem(ablation.CASES, "digits-tiny", case)
    path = tmp_path / "results.jsonl"
    arguments = ["--cases", "digits-tiny", "--seeds", "0", "--results", str(path), "--methods"]
    ablation.BENCHMARK.run_command([*arguments, "default", "folds"])
    default, ablated = ResultStore(path).read_frame().noise_rate
    assert default != ablated
