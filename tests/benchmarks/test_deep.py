from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.image_readers import FASHION_CLASSES
from benchmarks.common.methods import Trial
from benchmarks.common.models import build_mlp_net
from benchmarks.common.store import ResultStore
from benchmarks.deep import cases, models
from benchmarks.deep.__main__ import KEY, build_tables, main
from benchmarks.deep.augmentation import STRONG_AUGMENTATION, WEAK_AUGMENTATION
from benchmarks.deep.cases import CASES, PRESETS, DeepCase
from benchmarks.deep.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def generate_images(data_directory, seed):
    """Two classes of different brightness."""
    y = np.arange(24) % 2
    X = (np.random.default_rng(seed).random((24, 3, 32, 32)).T + y).T.astype(np.float32) / 2
    return NoisyDataset(X, y, y, X[:4], y[:4], ("dark", "bright"))


def generate_blobs(data_directory, seed):
    y = np.arange(200) % 2
    X = (np.random.default_rng(seed).normal(size=(200, 2)) + 4 * np.eye(2)[y]).astype(np.float32)
    return NoisyDataset(X, y, y, X, y, ("first", "second"))


@pytest.mark.parametrize("augmentation", [WEAK_AUGMENTATION, STRONG_AUGMENTATION])
def test_augmentation_varies_within_a_batch(augmentation):
    torch.manual_seed(0)
    images = torch.rand(1, 3, 32, 32).repeat(16, 1, 1, 1)
    original = images.clone()
    augmented = augmentation(images)
    assert augmented.shape == images.shape
    assert len(augmented.unique(dim=0)) > 4
    assert torch.equal(images, original)


@pytest.mark.parametrize("method", METHODS)
def test_each_training_step_is_counted_and_augmented_once(method):
    batch_sizes = []

    def record_batch_size(inputs):
        batch_sizes.append(len(inputs))
        return inputs

    build_net = partial(build_mlp_net, module__hidden=(), lr=0.1, batch_size=50, max_epochs=2)
    case = DeepCase("real", generate_blobs, build_net=build_net, augmentation=record_batch_size)
    steps = METHODS[method].fit(Trial(case, Path(), 0)).details["steps"]
    assert steps == len(batch_sizes)
    assert steps == 8 if method in ("plain", "clean-labels", "early-stopping") else steps > 8


def test_fine_tuning_freezes_all_but_the_last_stage():
    module = models.PretrainedResNet(2, pretrained=False)
    trainable = {name.split(".")[1] for name, p in module.named_parameters() if p.requires_grad}
    assert trainable == {"layer4", "fc"}
    assert module(torch.rand(2, 3, 32, 32)).shape == (2, 2)


def test_cifar_resnet_returns_float32_logits():
    logits = models.CifarResNet(10)(torch.rand(2, 3, 32, 32))
    assert (logits.shape, logits.dtype) == ((2, 10), torch.float32)


def test_text_classifier_ignores_padding(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=9, num_hidden_layers=2, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)
    module = models.TextClassifier(3, str(tmp_path)).eval()
    padded, unpadded = module(torch.tensor([[4, 5, 0, 0]])), module(torch.tensor([[4, 5]]))
    torch.testing.assert_close(padded, unpadded)


def test_tables_separate_devices_and_use_wall_clock_time_on_a_gpu():
    columns = ["device_name", "method", "accuracy", "f1", "steps", "cpu_seconds", "seconds"]
    records = pd.DataFrame(
        [
            ("cpu", "plain", 0.5, None, 100, 10, 40),
            ("cpu", "default", 0.625, 0.7, 135, 15, 20),
            ("Model X1", "plain", 0.55, None, 100, 8, 5),
            ("Model X1", "cleanlab", 0.6, 0.65, 500, 30, 25),
            ("Model X1", "default", 0.65, 0.75, 110, 4, 6),
        ],
        columns=columns,
    ).assign(case="cifar10n-cnn", seed=0)
    actual = {name: " ".join(table.squeeze()) for name, table in build_tables(records).items()}
    assert actual == {
        "deep": "50.0 n/a n/a 62.5 n/a n/a 70.0 1.35 1.50 15",
        "deep-model-x1": "55.0 n/a 60.0 65.0 n/a 65.0 75.0 1.10 1.20 6",
    }


@pytest.mark.parametrize(
    ("name", "noise_rate", "sample_count"),
    [("sym50", 0.5, 600), ("one-way40", 0.16, 600), ("clean", 0, 600), ("long-tail", 0, 580)],
)
def test_fashion_cases_have_their_noise_and_fit_the_cnn(
    name, noise_rate, sample_count, tmp_path, monkeypatch
):
    X, y = np.full((600, 1, 28, 28), 255, np.uint8), np.arange(600) % 10
    images = NoisyDataset(X, y, y, X[:10], y[:10], FASHION_CLASSES)
    monkeypatch.setattr(cases, "read_fashion_mnist", lambda _: images)
    trial = Trial(CASES[f"fashion-cnn-{name}"], tmp_path, 0)
    assert trial.data.X.shape == (sample_count, 3, 32, 32)
    assert trial.data.X[0].sum() == 3 * 28 * 28
    assert trial.data.is_mislabeled.mean() == pytest.approx(noise_rate, abs=0.05)
    batch = trial.data.select_train(slice(8))
    augmented = trial.case.augmentation(torch.from_numpy(batch.X))
    assert trial.build_net().initialize().module_(augmented).shape == (8, 10)


def test_command_stores_steps_and_device(tmp_path, monkeypatch):
    case = CASES["cifar10n-cnn-strong"]
    build_net = partial(case.build_net, max_epochs=2, batch_size=8, module__n_classes=2)
    small_case = replace(case, loader=generate_images, build_net=build_net, seeds=(0,))
    monkeypatch.setitem(PRESETS, "cpu", {"cifar10n-cnn-strong": small_case})
    main(["--methods", "plain", "default", "--results", str(tmp_path / "deep.jsonl")])
    records = ResultStore(tmp_path / "deep.jsonl", KEY).read_frame().set_index("method")
    assert records.steps["plain"] == 6
    assert set(records.device_name) == {"cpu"}
    assert set(records.index) == {"plain", "default"}
