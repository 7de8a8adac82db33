from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from benchmarks.abstention import cases
from benchmarks.abstention.__main__ import BENCHMARK, build_tables
from benchmarks.abstention.methods import METHODS, SelfPacedLoss
from benchmarks.abstention.metrics import AbstentionResult, score_abstention
from benchmarks.common.cases import Case
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.results import FitResult, LabelIssues, Timer
from benchmarks.common.store import ResultStore


@pytest.fixture
def images():
    rng, y = np.random.default_rng(0), np.arange(1000) % 10
    X = rng.normal(size=(1500, 14 * 14)).astype(np.float32)
    return NoisyDataset(X[:1000], y, y, X[1000:], y[:500], tuple("0123456789"))


@pytest.mark.parametrize(
    ("add_marker", "column"), [(cases.add_patch, 0), (cases.add_marker_column, -1)]
)
def test_only_marked_samples_get_random_labels(images, add_marker, column):
    data = cases.randomize_marked(add_marker, images, 0)
    maximum = data.X[:, column].max()
    is_marked = data.X[:, column] == maximum
    assert is_marked.mean() == pytest.approx(0.1, abs=0.002)
    assert data.is_mislabeled[is_marked].mean() > 0.8
    assert not data.is_mislabeled[~is_marked].any()
    np.testing.assert_array_equal(data.X_test[:, column] == maximum, data.is_unreliable)
    assert data.is_unreliable.mean() == 0.1


def test_only_one_class_gets_random_labels(images):
    data = cases.randomize_class(3, images, 0)
    assert set(data.y_clean[data.is_mislabeled]) == {3}
    assert len(set(data.y[data.y_clean == 3])) == 10
    np.testing.assert_array_equal(data.is_unreliable, data.y_test == 3)


def test_self_paced_loss_drops_high_losses_only_in_training_after_burn_in():
    logits, y = torch.tensor([[2.0, 0], [1, 0], [0, 3], [0, 4]]), torch.zeros(4, dtype=torch.long)
    losses, criterion = cross_entropy(logits, y, reduction="none"), SelfPacedLoss(0.5, burn_in=1)
    torch.testing.assert_close(criterion(logits, y), losses.mean())
    torch.testing.assert_close(criterion(logits, y), losses[:2].sum() / 4)
    torch.testing.assert_close(criterion.eval()(logits, y), losses.mean())


def test_metrics_match_a_worked_example():
    y, last_two = np.array([0, 0, 1, 1]), np.arange(4) >= 2
    data = cases.StructuredDataset(None, np.array([0, 1, 0, 1]), y, None, y, ("a", "b"), last_two)
    probabilities = np.array([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.6, 0.4]])
    result = AbstentionResult(
        probabilities, Timer(), abstention_score=-np.arange(4), abstained=np.arange(4) == 3
    )
    expected = {"precision": 1, "recall": 0.5, "selective_accuracy": 1, "abstained": 0.25}
    expected |= {"aurc": np.mean([1, 1 / 2, 1 / 3, 1 / 4]), "kept": 1, "residual_noise": 0.5}
    actual = score_abstention(result, data)
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    issues = LabelIssues(last_two, np.arange(4) / 4, 0.5)
    actual = score_abstention(FitResult(probabilities, Timer(), issues), data)
    assert (actual["recall"], actual["aurc"], actual["kept"]) == (1, 1 / 16, 0.5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_roles_run_separately_and_resume(blobs_csv, tmp_path, monkeypatch, build_small_net):
    build_net = partial(build_small_net, batch_size=32)
    clean = Case("clean", create_csv_loader(blobs_csv), build_net=build_net)
    for name, case in cases.build_cases("letter", clean, cases.add_marker_column, 0).items():
        monkeypatch.setitem(cases.CASES, name, case)
    path = tmp_path / "results.jsonl"
    arguments = [
        "--cases",
        "letter-uniform",
        "letter-marked",
        "--seeds",
        "0",
        "--results",
        str(path),
    ]
    BENCHMARK.run_command([*arguments, "--methods", "baseline", "oracle"])
    baselines = path.read_text()
    assert '"default"' not in baselines
    BENCHMARK.run_command(arguments)
    records = ResultStore(path).read_frame()
    assert path.read_text().startswith(baselines)
    assert len(path.read_text().splitlines()) == len(records)
    residual = records[records.case == "letter-uniform"].set_index("method").residual_noise
    assert set(residual.index) == set(METHODS)
    assert residual["correct-samples"] == 0
    assert (residual[list(cases.CLEANERS)] < residual["softmax"]).all()
    assert not any(table.empty for table in build_tables(records).values())


def test_unknown_case_error_names_the_pattern(capsys):
    with pytest.raises(SystemExit):
        BENCHMARK.run_command(["--cases", "fashoin-*"])
    assert "No case matches 'fashoin-*'" in capsys.readouterr().err
