import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits

from benchmarks.common.checksums import declare_data_files
from benchmarks.common.dataset import DataError, NoisyDataset
from benchmarks.common.store import ResultStore
from benchmarks.common.training import EpochHook
from benchmarks.paper import __main__ as command
from benchmarks.paper import models, tables
from benchmarks.paper.experiments import EXPERIMENTS
from benchmarks.paper.fits import FitKey, Mixup, run_fit
from benchmarks.paper.image_files import load_image_list, write_image_list
from benchmarks.paper.models import PreActResNet18, flip_and_crop
from benchmarks.paper.patterns import mix_patterns
from benchmarks.paper.pools import CIFAR10_MAPPING, Pool, cycle_superclasses
from benchmarks.paper.settings import Preset, Settings
from benchmarks.paper.tables import LOSSES, TABLE_6

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


load_digits_once = cache(load_digits)


def load_digits_pool(data_directory):
    X, y = load_digits_once(return_X_y=True)
    X = (X / 8 - 1).astype(np.float32)
    data = NoisyDataset(X[:1400], y[:1400], y[:1400], X[1400:], y[1400:], tuple("0123456789"))
    return Pool(data, CIFAR10_MAPPING)


TINY = Preset(load_digits_pool, models.build_small_net, 700, 3, 1, validation_sizes=(20, 200))


@pytest.fixture
def use_digits(monkeypatch, tmp_path):
    """Point an experiment's default preset at digits, and the output directories at tmp_path."""
    monkeypatch.setattr(command, "RESULTS_DIRECTORY", tmp_path / "results")
    monkeypatch.setattr(command, "DOCS_DIRECTORY", tmp_path / "docs")

    def patch_preset(name):
        presets = EXPERIMENTS[name].presets
        key, preset = [*presets.items()][-1]
        grid = {"noises": preset.noises[-1:], "betas": preset.betas[-2:]}
        grid |= {"losses": preset.losses, "methods": preset.methods}
        tiny = replace(TINY, n_samples=280, n_test_samples=100, **grid)
        monkeypatch.setitem(presets, key, tiny)
        return f"paper-{name}-{key}"

    return patch_preset


@pytest.fixture
def image_list(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(36, 3, 16, 16), dtype=np.uint8)
    y = np.arange(36) % 3
    data = NoisyDataset(
        images[:24], np.roll(y[:24], 1), y[:24], images[24:], y[24:], ("a", "b", "c")
    )
    write_image_list(data, tmp_path, n_validation=4)
    return data


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_reports_and_then_resumes_without_data(name, use_digits, tmp_path, capsys):
    stem = use_digits(name)
    (tmp_path / "docs" / "images").mkdir(parents=True)
    command.main([name, "--device", "cpu"])
    printed, results = capsys.readouterr().out, (tmp_path / f"results/{stem}.jsonl").read_text()
    assert len(pd.read_csv(tmp_path / f"docs/tables/{stem}.csv")) > 0
    assert (tmp_path / f"docs/images/{stem}.png").exists() == bool(EXPERIMENTS[name].plot_figure)

    presets, key = EXPERIMENTS[name].presets, stem.rsplit("-", 1)[1]
    load_pool = declare_data_files("missing.csv")(lambda _: pytest.fail("The data was loaded."))
    presets[key] = replace(presets[key], load_pool=load_pool)
    command.main([name, "--device", "cpu"])
    assert capsys.readouterr().out == printed
    assert (tmp_path / f"results/{stem}.jsonl").read_text() == results


def test_more_runs_add_only_the_new_seeds(use_digits, tmp_path):
    stem = use_digits("image-files")
    for runs in "12":
        command.main(["image-files", "--runs", runs, "--out", str(tmp_path / "mine")])
    lines = (tmp_path / f"mine/{stem}.jsonl").read_text().splitlines()
    assert [json.loads(line)["seed"] for line in lines] == [0, 0, 1, 1]
    assert not (tmp_path / "docs").exists()


def test_beta_sweep_tabulates_the_given_betas_beside_the_validation_baseline(use_digits, tmp_path):
    stem = use_digits("beta")
    command.main(["beta", "--betas", "0.2", "0.025", "0.2", "--out", str(tmp_path)])
    assert (tmp_path / f"{stem}.png").exists()
    table = pd.read_csv(tmp_path / f"{stem}.csv", index_col="beta")
    assert table.index.tolist() == [0.025, 0.2]
    for record in map(json.loads, (tmp_path / f"{stem}.jsonl").read_text().splitlines()):
        if record["method"] == "validation":
            rule, actual = "validation 200", table["200 clean samples: accuracy"].tolist()
        else:
            rule = record["method"]
            actual = [table.loc[record["beta"], f"{tables.get_rule_title(rule)}: accuracy"]]
        assert set(actual) == {round(100 * record["rules"][rule][1], 1)}


def test_other_patience_repeats_only_algorithm_1(use_digits, tmp_path):
    path = tmp_path / f"results/{use_digits('image-files')}.jsonl"
    for arguments in (["--patience", "1"], ["--patience", "1"], []):
        command.main(["image-files", *arguments])
    records = map(json.loads, path.read_text().splitlines())
    actual = [(record["method"], record.get("patience")) for record in records]
    assert actual == [("validation", None), ("paper", 1), ("paper", None)]


def test_outdated_record_of_a_locked_job_is_not_reported(use_digits, tmp_path, capsys):
    store = ResultStore(tmp_path / f"results/{use_digits('image-files')}.jsonl", FitKey._fields)
    command.main(["image-files", "--patience", "1"])
    assert "Algorithm 1" in capsys.readouterr().out
    with store.get_lock(list(store.read_records())[-1]):
        command.main(["image-files"])
    assert not capsys.readouterr().out


def test_methods_option_keeps_the_baselines():
    parser = command.build_parser()
    options = parser.parse_args(["beta", "--methods", "paper"])
    assert command.configure_preset(parser, options, TINY).methods == ("validation", "paper")


def test_patience_selects_the_same_epoch_with_less_training(tmp_path):
    epochs, fit = [], FitKey("symmetric 0.4", "cross-entropy", "paper", 0.2, 0)
    hook = EpochHook(lambda net: epochs.append(len(net.history)))
    build_net = partial(models.build_small_net, lr=0.3, callbacks=[hook])
    preset = replace(TINY, build_net=build_net, max_epochs=20)
    expected = run_fit(Settings(preset, tmp_path), fit)["rules"]
    assert epochs[-1] == 20
    assert run_fit(Settings(replace(preset, patience=5), tmp_path), fit)["rules"] == expected
    assert epochs[-1] == expected["paper"][0] + 5 < 20


def test_smoke_writes_no_output(use_digits, tmp_path, capsys):
    use_digits("curves")
    command.main(["curves", "--smoke"])
    assert "LoR peak" in capsys.readouterr().out
    assert not (tmp_path / "results").exists() and not (tmp_path / "docs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["beta", "--preset", "gpu"], "use paper or small"),
        (["beta", "--runs", "0"], "at least 1"),
        (["beta", "--patience", "0"], "--patience must be at least 1"),
        (["curves", "--patience", "5"], "plots all epochs"),
        (["curves", "--methods", "guarded"], "guarded is not part of curves"),
        (["beta", "--betas", "0.1", "0"], "above 0 and below 0.5"),
        (["beta", "--betas", "0.5"], "above 0 and below 0.5"),
        (["curves", "--betas", "0.1"], "only to the experiment beta"),
        (["beta", "--device", "abacus"], "cannot be used"),
        (["beta", "--preset", "paper", "--smoke"], "is missing. Check --data"),
    ],
)
def test_invalid_options_name_the_cause(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command.main([*arguments, "--data", str(tmp_path)])
    assert message in capsys.readouterr().err


def test_validation_set_is_clean_and_disjoint_from_the_training_set(tmp_path):
    train, clean = Settings(TINY, tmp_path).sample_datasets("symmetric 0.4", seed=0)
    assert (len(train.y), len(clean.y)) == (700, 200)
    assert train.is_mislabeled.mean() == pytest.approx(0.4, abs=0.06)
    assert not clean.is_mislabeled.any()
    assert torch.cdist(train.X, clean.X).min() > 0.1


def test_shared_run_matches_a_separate_run_for_each_validation_size(tmp_path):
    fit = FitKey("symmetric 0.6", "mixup", "validation", 0.0, seed=1)
    preset = replace(TINY, max_epochs=12)
    shared = run_fit(Settings(preset, tmp_path), fit)
    for size in TINY.validation_sizes:
        alone = run_fit(Settings(replace(preset, validation_sizes=(size,)), tmp_path), fit)
        rule = f"validation {size}"
        assert alone["rules"][rule] == shared["rules"][rule]
    assert shared["rules"]["oracle-epoch"][1] == max(x for _, x in shared["rules"].values())


@pytest.mark.parametrize("method", ["validation", "paper"])
def test_each_loss_changes_the_training(method, tmp_path):
    settings = Settings(TINY, tmp_path)
    records = [run_fit(settings, FitKey("symmetric 0.2", loss, method, 0.05, 0)) for loss in LOSSES]
    assert len({tuple(record["rules"].values()) for record in records}) == len(LOSSES)


def test_recording_curves_does_not_change_the_fit(tmp_path):
    settings, fit = Settings(TINY, tmp_path), FitKey("symmetric 0.4", "mixup", "paper", 0.05, 0)
    record = run_fit(settings, fit, record_curves=True)
    assert record["rules"] == run_fit(settings, fit)["rules"]
    epoch, accuracy = record["rules"]["paper"]
    assert record["history"]["test"][epoch - 1] == accuracy


def test_patterns_have_the_fractions_and_labels_of_the_paper(tmp_path):
    _, parts = mix_patterns(Settings(TINY, tmp_path), seed=0)
    steps = {name: set((part.y - part.y_clean) % 10) for name, part in parts.items()}
    assert [len(part.y) for part in parts.values()] == [200, 100, 400]
    assert steps == {"clean": {0}, "shifted": {1}, "random": set(range(1, 10))}


def test_asymmetric_noise_cycles_within_a_superclass():
    assert cycle_superclasses(np.array([0, 1, 0, 1, 0])) == {0: 2, 2: 4, 4: 0, 1: 3, 3: 1}


def test_mixup_interpolates_samples_and_labels_equally():
    batch = [torch.eye(6), torch.arange(6)]
    Mixup(6, np.random.default_rng(0)).on_batch_begin(None, batch, training=True)
    assert torch.equal(*batch)
    assert not torch.equal(batch[0], torch.eye(6))


def test_augmentation_gives_every_shift_and_mirror_image():
    torch.manual_seed(0)
    image = torch.rand(3, 8, 8)
    padded = torch.nn.functional.pad(image, [1] * 4)
    crops = [padded[:, i : i + 8, j : j + 8] for i in range(3) for j in range(3)]
    expected = torch.stack(crops + [crop.flip(2) for crop in crops])
    assert torch.equal(
        flip_and_crop(image.repeat(400, 1, 1, 1)).unique(dim=0), expected.unique(dim=0)
    )


def test_preact_resnet_augments_only_in_training():
    module, images = PreActResNet18(10).eval(), torch.randint(256, (2, 3, 8, 8), dtype=torch.uint8)
    convolutions = [m for m in module.modules() if getattr(m, "kernel_size", None) == (3, 3)]
    assert len(convolutions) + 1 == 18
    assert torch.equal(module(images), module(images))
    assert module(images).dtype == torch.float32


def test_published_accuracies_join_the_matching_case():
    record = {"noise": "symmetric 0.8", "loss": "Lq", "rules": {"paper": (1, 0.5)}}
    table = tables.tabulate_published("Table 6", TABLE_6, [record])
    assert table.to_numpy().tolist() == [["25.87", "28.10", "50.0"]]


def test_load_image_list_round_trip(image_list, tmp_path):
    pool = load_image_list(tmp_path, size=16)
    np.testing.assert_array_equal(list(pool.data.X), image_list.X)
    np.testing.assert_array_equal(list(pool.validation.X), image_list.X_test[:4])
    np.testing.assert_array_equal(list(pool.data.X_test), image_list.X_test[4:])
    np.testing.assert_array_equal(pool.data.y, image_list.y)
    np.testing.assert_array_equal(pool.data.y_test, image_list.y_test[4:])


def test_images_of_any_size_and_mode_are_read_and_invalid_files_raise(image_list, tmp_path):
    Image.new("L", (50, 20), 7).save(tmp_path / "images/0.png")
    (tmp_path / "images/1.png").write_text("not an image")
    X = load_image_list(tmp_path, size=8).data.X
    np.testing.assert_array_equal(X[0], np.full((3, 8, 8), 7))
    with pytest.raises(DataError, match=r"1\.png cannot be read"):
        X[1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows.drop(columns="path"), "no column 'path'"),
        (lambda rows: rows.assign(validation=0), "must be 1 on some test rows"),
        (lambda rows: rows.replace("images/2.png", "gone.png"), "line 4 names"),
    ],
)
def test_invalid_image_list_raises(edit, message, image_list, tmp_path):
    edit(pd.read_csv(tmp_path / "images.csv")).to_csv(tmp_path / "images.csv", index=False)
    with pytest.raises(DataError, match=message):
        load_image_list(tmp_path, size=8)


@pytest.mark.parametrize("method", ["validation", "paper"])
def test_a_transformers_resnet_trains_on_listed_files(method, image_list, tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(tmp_path / "weights")
    preset = replace(
        EXPERIMENTS["image-files"].presets["paper"],
        load_pool=lambda directory: load_image_list(directory, size=16),
        build_net=partial(models.build_resnet50_net, module__weights=tmp_path / "weights"),
        max_epochs=2,
    )
    record = run_fit(Settings(preset, tmp_path), FitKey("real", "mixup", method, 0.05, 0))
    assert record["rules"]["paper" if method == "paper" else "validation 4"][0] in (1, 2)
