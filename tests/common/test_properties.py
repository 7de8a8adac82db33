"""Any small table gives valid outputs, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sklearn_lgd import MLPNet
from tests.common.assertions import (
    assert_valid_outputs,
)

CONTAINERS = [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_array, torch.tensor]
LABEL_TYPES = [
    lambda labels: labels,
    lambda labels: (7 * labels - 8).astype(np.int16),
    lambda labels: labels.astype(float).tolist(),
    lambda labels: labels % 2 == 0,
    lambda labels: [f"class {label}" for label in labels],
    lambda labels: pd.Series(labels).astype(str).astype("category"),
]


@given(
    sizes=st.lists(st.sampled_from([1, 1, 2, 3, 10, 60]), min_size=1, max_size=15),
    n_features=st.integers(1, 5),
    scale=st.sampled_from([0, 1e-6, 1, 1e6]),
    container=st.sampled_from(CONTAINERS),
    label_type=st.sampled_from(LABEL_TYPES),
    beta=st.sampled_from([0.001, 0.05, 0.49]),
    trusted_fraction=st.sampled_from([0, 0.5, 1]),
    batch_size=st.sampled_from([7, 128]),
    lr=st.sampled_from([0.01, 1]),
    paper=st.booleans(),
)
def test_fit_gives_valid_outputs_or_rejects_single_class(
    classifier_class,
    sizes,
    n_features,
    scale,
    container,
    label_type,
    beta,
    trusted_fraction,
    batch_size,
    lr,
    paper,
):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = scale * (rng.normal(size=(len(labels), n_features)) + labels[:, None])
    y, trusted = label_type(labels), rng.random(len(labels)) < trusted_fraction
    net = MLPNet(max_epochs=3, lr=lr, batch_size=batch_size, module__hidden_layer_sizes=[8])
    model = (classifier_class.paper if paper else classifier_class)(net, beta=beta, random_state=0)
    if len(set(y)) == 1:
        with pytest.raises(ValueError, match="one class"):
            model.fit(container(X), y)
        return
    model.fit(container(X), y, trusted=trusted)

    assert_valid_outputs(model, container(X))
    assert set(model.classes_) == set(y)
    assert list(model.given_labels_) == list(y)
    assert (model.suggested_labels_ == model.given_labels_)[trusted].all()
    assert not trusted[model.label_issue_indices_].any()
    assert (np.diff(model.label_quality_[model.label_issue_indices_]) >= 0).all()
    order = rng.permutation(len(X))
    np.testing.assert_allclose(
        model.predict_proba(container(X[order])), model.predict_proba(X)[order], atol=1e-4
    )
