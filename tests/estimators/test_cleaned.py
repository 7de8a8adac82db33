import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from skorch.helper import SliceDataset, SliceDict
from torch.utils.data import TensorDataset

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjector,
)

X, encoded_labels = make_blobs(450, n_features=5, random_state=0)
y_true = np.array(["cat", "dog", "fox"])[encoded_labels]
y = NoiseInjector(rate=0.25, random_state=0).fit_transform(y_true)


def make_detector(cls=LGDClassifier):
    return cls(MLPNet(max_epochs=15, lr=0.01), random_state=0)


@pytest.mark.parametrize(
    "detector",
    [None, make_detector(AbstainingClassifier), GridSearchCV(make_detector(), {}, cv=2)],
)
def test_cleaning_prevents_memorization(detector):
    tree = DecisionTreeClassifier(random_state=0)
    model = CleanedClassifier(tree, detector).fit(X, y)
    assert np.mean((y != y_true)[model.kept_]) < 0.05
    assert model.score(X, y_true) > 0.95
    assert tree.fit(X, y).score(X, y_true) < 0.8


class StubDetector(LGDClassifier):
    """Lists all samples for review, but relabels only the first one and the class "fox"."""

    def fit(self, X, y):
        self.estimator_ = None
        self.suggested_labels_ = np.where((y == "fox") | (np.arange(len(y)) == 0), "", y)
        self.label_issue_indices_ = np.arange(len(y))
        return self


def test_fully_flagged_class_is_kept():
    model = CleanedClassifier(LogisticRegression(), StubDetector())
    model.fit(X[:5], ["cat", "cat", "dog", "fox", "fox"])
    assert model.kept_.tolist() == [False, True, True, True, True]
    assert model.classes_.tolist() == ["cat", "dog", "fox"]


class RecordingEstimator(BaseEstimator):
    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self


def make_dataset(X):
    return TensorDataset(torch.tensor(X), torch.zeros(len(X)))


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]), np.asarray),
        (pl.DataFrame, np.asarray),
        (np.ndarray.tolist, np.asarray),
        (torch.tensor, torch.Tensor.numpy),
        (sparse.coo_array, lambda X: X.toarray()),
        (lambda X: {"x": X}, lambda X: X["x"]),
        (lambda X: SliceDict(x=X), lambda X: X["x"]),
        (make_dataset, lambda X: np.stack([features for features, _ in X])),
        (lambda X: SliceDataset(make_dataset(X)), np.asarray),
    ],
)
def test_same_samples_are_dropped_from_each_container(pack, unpack):
    model = CleanedClassifier(RecordingEstimator(), StubDetector()).fit(pack(X), y)
    assert not model.kept_.all()
    assert_array_equal(unpack(model.estimator_.X_), X[model.kept_])
    assert_array_equal(model.estimator_.y_, y[model.kept_])


def test_text_is_cleaned_through_pipeline_detector():
    texts = [f"the {animal} is here" for animal in y_true]
    model = CleanedClassifier(
        make_pipeline(CountVectorizer(), LogisticRegression()),
        make_pipeline(CountVectorizer(), make_detector()),
    ).fit(texts, y)
    assert not model.kept_.all()
    assert_array_equal(model.kept_, model.detector_[-1].suggested_labels_ == y)
    assert model.predict(["a fox"]).tolist() == ["fox"]


@pytest.mark.parametrize(
    ("detector", "error", "message"),
    [
        (LogisticRegression(), TypeError, "detector must be an LGDClassifier"),
        (make_sampling_pipeline(SMOTE(), make_detector()), ValueError, "SMOTE resamples"),
    ],
)
def test_invalid_detector_raises(detector, error, message):
    with pytest.raises(error, match=message):
        CleanedClassifier(LogisticRegression(), detector).fit(X, y)
