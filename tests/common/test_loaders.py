"""User-defined loaders, samplers and collate functions behave as in plain skorch."""

import os

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV, cross_val_score
from skorch import NeuralNetClassifier
from skorch.dataset import ValidSplit
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler, default_collate

from tests.common.assertions import assert_noise_corrected
from tests.common.data import LazyDataset, X, y, y_true
from tests.common.nets import EventCallback, make_net


class BalancedLoader(DataLoader):
    def __init__(self, dataset, shuffle=False, **params):
        labels = np.array([int(dataset[index][1]) for index in range(len(dataset))])
        sampler = WeightedRandomSampler(1 / np.bincount(labels)[labels], len(labels))
        super().__init__(dataset, sampler=sampler, **params)


class LoaderWrapper:
    """Not a DataLoader, and without a length."""

    def __init__(self, dataset, **params):
        self.loader = DataLoader(dataset, **params)

    def __iter__(self):
        for features, labels in self.loader:
            yield features, labels.long()


def build_loader(dataset, **params):
    return DataLoader(dataset, **params)


class ManualLoader:
    """Builds batches without a DataLoader, so their sample indices cannot be recorded."""

    def __init__(self, dataset, batch_size, **params):
        self.dataset, self.batch_size = dataset, batch_size

    def __iter__(self):
        for indices in torch.randperm(len(self.dataset)).split(self.batch_size):
            yield default_collate([self.dataset[index] for index in indices.tolist()])


class CustomIteratorNet(NeuralNetClassifier):
    def get_iterator(self, dataset, training=False):
        return DataLoader(dataset, batch_size=16, shuffle=training)


def test_loader_subclass_balances_classes(fit_classifier):
    minority_fractions = []

    def record_fraction(net, batch, **kwargs):
        minority_fractions.append(batch[1].double().mean())

    fit_classifier(
        y=X[:, 0] > 3.2,
        module__n_out=2,
        iterator_train=BalancedLoader,
        callbacks=[EventCallback("batch_begin", record_fraction)],
    )
    assert np.mean(X[:, 0] > 3.2) < 0.15
    assert np.mean(minority_fractions) > 0.35


@pytest.mark.parametrize(
    "params",
    [
        {"iterator_train": BalancedLoader},
        {"iterator_train": build_loader, "iterator_valid": build_loader},
        {"iterator_train": LoaderWrapper, "iterator_valid": LoaderWrapper},
        {"iterator_train": ManualLoader},
        {"net_class": CustomIteratorNet},
    ],
)
def test_user_defined_loader(fit_classifier, params):
    assert_noise_corrected(fit_classifier(train_split=ValidSplit(5), **params))


def test_training_collate_function_receives_class_labels(fit_classifier):
    received_labels = set()

    def collate(samples):
        features, labels = default_collate(samples)
        received_labels.update(labels.tolist())
        return features, labels

    assert_noise_corrected(fit_classifier(iterator_train__collate_fn=collate))
    assert received_labels == {0, 1, 2}


def test_collate_function_that_changes_labels(fit_classifier):
    def collate_one_hot(samples):
        features, labels = default_collate(samples)
        return features, torch.eye(3)[labels]

    assert_noise_corrected(fit_classifier(iterator_train__collate_fn=collate_one_hot))


def test_validation_collate_function_that_requires_class_labels(fit_classifier):
    def collate(samples):
        features, labels = default_collate(samples)
        return features, torch.arange(3)[labels]

    model = fit_classifier(train_split=ValidSplit(5), iterator_valid__collate_fn=collate)
    assert_noise_corrected(model)


class LabelCopyingNet(NeuralNetClassifier):
    def train_step(self, batch, **fit_params):
        return super().train_step((batch[0].clone(), batch[1].clone()), **fit_params)


def test_train_step_that_copies_labels_keeps_soft_targets(fit_classifier, reference_model):
    actual = fit_classifier(net_class=LabelCopyingNet).predict_proba(X)
    np.testing.assert_allclose(actual, reference_model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("sampler", [WeightedRandomSampler(np.ones(len(y)), len(y)), range(len(y))])
def test_sampler_larger_than_fold_names_remedy(make_classifier, sampler):
    model = make_classifier(make_net(iterator_train__sampler=sampler))
    with pytest.raises(ValueError, match=r"sampler.*DataLoader subclass"):
        cross_val_score(model, X, y, cv=2, error_score="raise")


def test_loader_subclass_works_in_cross_validation(make_classifier):
    model = make_classifier(make_net(iterator_train=BalancedLoader))
    assert cross_val_score(model, X, y_true, cv=2, error_score="raise").min() > 0.9


@pytest.mark.parametrize(
    "dataset", [TensorDataset(torch.tensor(X), torch.tensor(y)), LazyDataset()]
)
def test_search_over_dataset_names_slice_dataset(make_classifier, dataset):
    search = GridSearchCV(make_classifier(), {}, cv=2, error_score="raise")
    with pytest.raises(TypeError, match="SliceDataset"):
        search.fit(dataset, y)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_workers_start_at_most_twice_per_run(fit_classifier, tmp_path):
    def record_worker(worker_id):
        (tmp_path / str(os.getpid())).touch()

    runs = []
    options = {
        "num_workers": 1,
        "persistent_workers": True,
        "multiprocessing_context": "fork",
        "worker_init_fn": record_worker,
    }
    fit_classifier(
        LazyDataset(),
        max_epochs=3,
        iterator_valid__batch_size=50,
        callbacks=[EventCallback("train_begin", lambda net, **_: runs.append(id(net)))],
        **{f"iterator_train__{name}": value for name, value in options.items()},
    )
    # Each run has one training loader and one evaluation loader.
    assert 0 < len(list(tmp_path.iterdir())) <= 2 * len(runs)
