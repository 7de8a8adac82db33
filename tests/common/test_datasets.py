"""Lazy datasets, and the loaders that read them."""

from multiprocessing import active_children

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetClassifier
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import SliceDataset
from torch.nn.utils.rnn import pad_sequence
from torch.utils import data

from sklearn_lgd import MLPNet
from tests.common.assertions import (
    assert_noise_corrected,
    assert_same_results,
)
from tests.common.data import (
    LazyDataset,
    X,
    y,
    y_true,
)
from tests.common.nets import (
    Dense,
    EmbeddingModule,
    EventCallback,
)
from tests.common.parameters import alternate_classifiers


@alternate_classifiers(
    "dataset",
    [
        LazyDataset(),
        LazyDataset(lambda index: torch.tensor(X[index], dtype=torch.float64)),
        LazyDataset(lambda index: {"X": X[index].astype(float)}),
        SliceDataset(LazyDataset()),
        data.Subset(LazyDataset(), range(len(y))),
    ],
)
def test_dataset_is_accepted(fit_classifier, dataset):
    assert_noise_corrected(fit_classifier(dataset), dataset)


def test_augmentation_is_seeded(fit_classifier):
    augmented = LazyDataset(
        lambda index: X[index] + np.random.normal(0, 0.1, 4) + torch.rand(1).item() / 9
    )
    model = fit_classifier(augmented)
    assert_noise_corrected(model, augmented)
    assert_same_results(model, fit_classifier(augmented))


@alternate_classifiers(
    "dataset", [LazyDataset(), data.TensorDataset(torch.tensor(X), torch.tensor(y))]
)
def test_y_overrides_dataset_labels(fit_classifier, dataset):
    assert_noise_corrected(fit_classifier(dataset, 2 - y), dataset, 2 - y_true)


def test_dataset_labels_are_read_once(fit_classifier):
    with_y, without_y = LazyDataset(), LazyDataset(labels=torch.tensor(y))
    assert_same_results(fit_classifier(with_y), fit_classifier(without_y, None))
    assert without_y.fetch_count == with_y.fetch_count + len(y)


def test_search_accepts_slice_dataset(make_classifier):
    search = GridSearchCV(make_classifier(), {"beta": [0.05, 0.1]}, cv=2, error_score="raise")
    assert search.fit(SliceDataset(LazyDataset()), y).score(X, y_true) > 0.9


class TupleInputModule(Dense):
    def forward(self, halves):
        return super().forward(torch.cat(halves, 1))


def test_tuple_features(fit_classifier):
    dataset = LazyDataset(lambda index: (X[index, :2].astype(float), X[index, 2:].astype(float)))
    assert_noise_corrected(fit_classifier(dataset, module=TupleInputModule), dataset)


def pad_longest_first(samples):
    ids, labels = zip(*sorted(samples, key=lambda sample: -len(sample[0])), strict=True)
    return pad_sequence(ids, batch_first=True, padding_value=7), torch.tensor(labels)


def test_variable_lengths_with_sorting_collate_function(fit_classifier):
    dataset = LazyDataset(lambda index: np.full(2 + index % 2, y_true[index]))
    collate = {f"iterator_{name}__collate_fn": pad_longest_first for name in ("train", "valid")}
    assert_noise_corrected(
        fit_classifier(dataset, module=EmbeddingModule, train_split=ValidSplit(5), **collate),
        dataset,
    )
    with pytest.raises(ValueError, match="iterator_valid__collate_fn"):
        fit_classifier(dataset, module=EmbeddingModule)


def collate_with_jitter(samples):
    features, labels = data.default_collate(samples)
    return features + torch.randn_like(features) / 9, labels


def test_training_collate_function_does_not_affect_predictions(fit_classifier):
    model = fit_classifier(iterator_train__collate_fn=collate_with_jitter)
    np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(X))


class NegatingLoader(data.DataLoader):
    def __iter__(self):
        for features, labels in super().__iter__():
            yield -features, labels.to("cpu")


class NegatingDataset(Dataset):
    def transform(self, X, y):
        return super().transform(-X, y)


class NegatingNet(NeuralNetClassifier):
    def get_dataset(self, X, y=None):
        return NegatingDataset(X, y)


@pytest.mark.parametrize(
    "params",
    [
        {"iterator_train": NegatingLoader, "iterator_valid": NegatingLoader},
        {"dataset": NegatingDataset},
        {"net_class": NegatingNet},
    ],
)
def test_user_defined_loaders_and_datasets_transform_samples(fit_classifier, params):
    model = fit_classifier(**params)
    assert_noise_corrected(model)
    np.testing.assert_array_equal(model.estimator_.module_(torch.tensor(-X)).argmax(1), y_true)


@pytest.mark.filterwarnings("ignore:You set iterator_valid__shuffle")
@pytest.mark.parametrize("features", [X, LazyDataset()], ids=["array", "lazy"])
@pytest.mark.parametrize(
    "params",
    [
        {"iterator_valid__shuffle": True},
        {"iterator_valid__drop_last": True, "iterator_train__drop_last": True},
        {"iterator_valid__sampler": range(100, 120)},
        {"iterator_train__sampler": data.WeightedRandomSampler(np.ones(len(y)), 97)},
        {
            "iterator_train__batch_sampler": data.BatchSampler(range(120), 16, False),
            "batch_size": 1,
        },
        {"batch_size": -1, "max_epochs": 10},
    ],
)
def test_results_are_complete_and_ordered_for_any_loader_options(fit_classifier, features, params):
    assert_noise_corrected(fit_classifier(features, train_split=ValidSplit(5), **params), features)


def test_workers_that_unpickle_dataset(fit_classifier):
    params = {"iterator_train__num_workers": 1, "iterator_valid__batch_size": 50}
    assert_noise_corrected(fit_classifier(LazyDataset(), max_epochs=2, **params), LazyDataset())


def test_array_is_not_copied_to_workers(fit_classifier, reference_model):
    children = []
    recorder = EventCallback(
        "batch_begin", lambda *_, **__: children.append(set(active_children()))
    )
    loader = {"num_workers": 2, "persistent_workers": True, "prefetch_factor": 4, "timeout": 60}
    existing_children = set(active_children())
    model = fit_classifier(
        callbacks=[recorder], **{f"iterator_train__{k}": v for k, v in loader.items()}
    )
    assert children
    assert set.union(*children) <= existing_children
    assert_same_results(model, reference_model)


def test_sampler_selects_training_samples(fit_classifier):
    sizes = []
    recorder = EventCallback("batch_begin", lambda _, batch, **__: sizes.append(len(batch[1])))
    fit_classifier(iterator_train__sampler=range(10), callbacks=[recorder])
    assert set(sizes) == {10}


class StreamingDataset(data.IterableDataset):
    def __iter__(self):
        return zip(X, y, strict=True)


@pytest.mark.parametrize(
    ("features", "params", "message"),
    [
        (StreamingDataset(), {}, "iterable dataset"),
        (LazyDataset(labels=[]), {}, "0 samples"),
        (LazyDataset(lambda index: X[index] * (np.nan if index == 50 else 1)), {}, "Sample 50"),
        (LazyDataset(lambda index: {"X": torch.tensor(X[index]) / (index != 50)}), {}, "Sample 50"),
        (X, {"iterator_train__sampler": []}, "no batches"),
        (X, {"dataset": Dataset(X, y)}, "instead of X"),
    ],
)
def test_unsupported_dataset_or_loader_raises(fit_classifier, features, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_classifier(features, **params)


@pytest.mark.parametrize("width", [1, 3])
def test_predict_rejects_dataset_of_other_width(make_classifier, width):
    model = make_classifier(MLPNet(max_epochs=1)).fit(LazyDataset())
    with pytest.raises(ValueError, match="cannot process X"):
        model.predict(LazyDataset(lambda index: X[index, :width]))
