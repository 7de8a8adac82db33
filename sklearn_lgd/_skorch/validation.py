"""The validation set behind a net's ``valid_*`` columns, which takes no training samples."""

from typing import Any

import numpy as np
import torch
from skorch.dataset import ValidSplit

from .._data.dataset import SampleDataset
from .._data.inputs import check_features, read_labels
from .inference import create_feature_store
from .initialization import InitializedNet


def create_validation_set(
    initialized: InitializedNet,
    dataset: SampleDataset,
    sample_indices: np.ndarray,
    given_labels: np.ndarray,
) -> SampleDataset | None:
    """Return the net's predefined validation set, or ``sample_indices`` if it has another split."""
    train_split = initialized.net.train_split
    if not train_split:
        return None
    if not isinstance(train_split, ValidSplit):
        train, valid = train_split(dataset, np.zeros(len(dataset), dtype=np.int64))
        if train is dataset:
            return None if valid is None else _encode_dataset(initialized, valid)
    labels = initialized.target_spec.encode_labels(given_labels)
    return SampleDataset(initialized.features, sample_indices, labels)


def _encode_dataset(initialized: InitializedNet, dataset: Any) -> SampleDataset:
    """Cast the features and encode the labels of a predefined set as those of training."""
    keep_integers = initialized.features.keep_integers
    features = create_feature_store(initialized.net, check_features(dataset), keep_integers)
    stored_labels = read_labels(dataset)
    labels = np.ravel([] if stored_labels is None else np.asarray(stored_labels))
    if len(labels) != len(features):
        raise ValueError("The predefined split must be a Dataset with one label for each sample.")
    # A tensor cannot hold strings, so integers beside string classes are already columns.
    has_string_classes = initialized.classes.dtype.kind in "OU"
    if not (has_string_classes and np.isin(labels, range(len(initialized.net_classes))).all()):
        labels = initialized.find_columns(labels, "The predefined split")
    encoded = torch.tensor(labels.astype(np.int64), dtype=initialized.target_spec.label_dtype)
    return SampleDataset(features, np.arange(len(labels)), encoded)
