from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.common import loaders, noise
from benchmarks.common.cases import CASES, QUICK_CASES, Case
from benchmarks.common.command import select_cases
from benchmarks.common.methods import METHODS, select_label_wave_epoch
from benchmarks.common.models import build_mlp_net
from benchmarks.common.pretrained import build_resnet18, preprocess_images
from benchmarks.common.results import compute_calibration_error
from benchmarks.common.store import REFERENCE_VERSION, RESULTS_VERSION, ResultStore
from benchmarks.common.training import enable_batch_slicing, sample_validation_mask
from benchmarks.compare.__main__ import main
from benchmarks.compare.report import RESULTS_PATH


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("role", ["baseline", "oracle", "ours"])
def test_methods_run_on_a_user_csv_and_resume(
    blobs_csv, tmp_path, capsys, monkeypatch, build_small_net, role
):
    create_case = partial(Case, build_net=partial(build_small_net, batch_size=32))
    monkeypatch.setattr("benchmarks.compare.__main__.Case", create_case)
    path = tmp_path / "results.jsonl"
    arguments = ["--csv", str(blobs_csv), "--seeds", "0", "--results", str(path), "--methods", role]
    main(arguments)
    stored, table = path.read_text(), ResultStore(path).read_frame()
    assert table.method.tolist() == [name for name in METHODS if METHODS[name].role == role]
    assert set(table.results_version) == {RESULTS_VERSION if role == "ours" else REFERENCE_VERSION}
    assert table.accuracy.min() > 0.7
    assert table.average_precision.min() > 0.7
    assert table.true_noise_rate.max() == 0.2
    assert "blobs.csv" in capsys.readouterr().out
    main(arguments)
    assert path.read_text() == stored


@pytest.mark.parametrize(
    ("case", "message"),
    [("music", "music.csv.gz is missing"), ("musik", "No case matches 'musik'")],
)
def test_command_error_names_the_cause(tmp_path, capsys, case, message):
    with pytest.raises(SystemExit):
        main(["--data", str(tmp_path), "--cases", case, "--results", str(tmp_path / "r.jsonl")])
    assert message in capsys.readouterr().err


def test_tuning_and_held_out_cases_share_no_data_set():
    tuning, held_out = (select_cases(CASES, ["*"], held_out) for held_out in (False, True))
    assert tuning.keys() | held_out.keys() == CASES.keys()
    assert {name.split("-")[0] for name in tuning}.isdisjoint(n.split("-")[0] for n in held_out)
    expected = {"defects", "issues", "music", "polarity", "polarity-embeddings", "yoruba"}
    assert select_cases(CASES, ["real"], held_out=True).keys() == expected


def test_quick_suite_covers_each_group_and_separates_held_out_cases():
    tuning, held_out = (select_cases(CASES, ["quick"], held_out) for held_out in (False, True))
    assert tuning.keys() | held_out.keys() == {*QUICK_CASES, *select_cases(CASES, ["hard"])}
    assert not any(case.is_held_out for case in tuning.values())
    assert {case.group for case in tuning.values()} == {"real", "injected", "clean", "hard"}
    assert {case.group for case in held_out.values()} == {"real", "injected", "clean"}


def test_seed_determines_samples_and_noise(tmp_path):
    first, repeated, other = (CASES["digits-tiny"].load_dataset(tmp_path, s) for s in (0, 0, 1))
    assert np.bincount(first.y_clean).tolist() == [10] * 10
    np.testing.assert_array_equal(first.X, repeated.X)
    np.testing.assert_array_equal(first.y, repeated.y)
    assert not np.array_equal(first.X, other.X)


@pytest.mark.parametrize("name", ["digits-tiny", "digits-pairs30", "digits-sym80"])
def test_injected_noise_matches_the_stored_baselines(name, tmp_path):
    records = ResultStore(RESULTS_PATH).read_records()
    for seed in CASES[name].seeds:
        actual = CASES[name].load_dataset(tmp_path, seed).is_mislabeled.mean()
        assert round(actual, 5) == records[name, "cleanlab", seed]["true_noise_rate"]


def test_noise_patterns(tmp_path):
    data = loaders.load_digits(None, tmp_path, 0)
    previous = noise.inject_noise("previous", 0.3, data, 0)
    assert set((previous.y_clean - previous.y) % 10) == {0, 1}
    pairs = noise.inject_noise("pairs", 0.3, data, 0)
    assert len(set(zip(pairs.y_clean, pairs.y, strict=True))) == 20
    duplicated = noise.inject_duplicated_noise(0.2, 3, data, 0)
    _, counts = np.unique(np.c_[duplicated.X, duplicated.y], axis=0, return_counts=True)
    assert set(counts) == {3}
    assert duplicated.is_mislabeled.mean() == pytest.approx(0.2, abs=0.04)


def test_validation_split_is_a_tenth_of_each_class():
    y = np.repeat([0, 1, 2], [200, 30, 1])
    assert np.bincount(y[sample_validation_mask(y, 0)], minlength=3).tolist() == [20, 3, 0]


def test_batch_slicing_does_not_change_training(tmp_path):
    data, probabilities = loaders.load_digits(300, tmp_path, 0), []
    reference = build_mlp_net(data, max_epochs=2, iterator_train__shuffle=False)
    for net in (enable_batch_slicing(reference), reference):
        torch.manual_seed(0)
        probabilities.append(net.fit(data.X, data.y).predict_proba(data.X_test))
    np.testing.assert_allclose(*probabilities, atol=1e-4)


def test_calibration_error_weights_each_bin_by_its_size():
    probabilities, is_correct = np.array([0.25] * 4 + [1.0]), np.array([1, 1, 0, 0, 0], bool)
    assert compute_calibration_error(probabilities, is_correct) == pytest.approx(0.8 * 0.25 + 0.2)


def test_label_wave_selects_the_first_minimum():
    changes = [90, 50, 20, 20, 20, 60, 80, 70, 1, 1, 1]
    assert select_label_wave_epoch(changes, patience=3) == 6
    assert select_label_wave_epoch(changes, patience=10) == 12


def test_resnet_output_layer_has_n_classes():
    images = preprocess_images(torch.zeros(2, 3, 32, 32, dtype=torch.uint8), 40)
    assert build_resnet18(7, pretrained=False)(images).shape == (2, 7)
