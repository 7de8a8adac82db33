import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from skorch.helper import SliceDataset, SliceDict
from torch.utils.data import TensorDataset

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjector,
    aggregate_votes,
    label_report,
)

X, encoded_labels = make_blobs(450, n_features=5, random_state=0)
y_true = np.array(["cat", "dog", "fox"])[encoded_labels]
y = NoiseInjector(rate=0.25, random_state=0).fit_transform(y_true)


def make_detector(cls=LGDClassifier):
    return cls(MLPNet(max_epochs=15, lr=0.01), random_state=0)


@pytest.mark.parametrize(
    "detector",
    [
        None,
        make_detector(AbstainingClassifier),
        GridSearchCV(make_detector(), {}, cv=2),
        LogisticRegression(),
        make_sampling_pipeline(SMOTE(random_state=0), LogisticRegression()),
    ],
)
def test_cleaning_prevents_memorization(detector):
    tree = DecisionTreeClassifier(random_state=0)
    model = CleanedClassifier(tree, detector).fit(X, y)
    assert np.mean((y != y_true)[model.kept_]) < 0.1
    assert model.score(X, y_true) > tree.fit(X, y).score(X, y_true) + 0.15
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
        (RidgeClassifier(), TypeError, "detector must be a classifier with predict_proba"),
        (make_sampling_pipeline(SMOTE(), make_detector()), ValueError, "SMOTE resamples"),
    ],
)
def test_invalid_detector_raises(detector, error, message):
    with pytest.raises(error, match=message):
        CleanedClassifier(LogisticRegression(), detector).fit(X, y)


def test_default_detector_keeps_labels_that_estimator_predicts():
    """A tree learns that one exact value of a feature determines the class; a net does not."""
    features = np.random.default_rng(0).normal(size=(600, 2))
    labels = (features[:, 0] > 0).astype(int)
    features[::12, 1], labels[::12] = 0.25, 1
    tree = DecisionTreeClassifier(random_state=0)
    model = CleanedClassifier(tree).fit(features, labels)
    is_relabeled = model.detector_.suggested_labels_ != labels
    assert is_relabeled.sum() > 10
    assert (~model.kept_).sum() < is_relabeled.sum() / 3
    assert model.kept_[~is_relabeled].all()
    assert label_report(model, labels)["is_issue"].sum() >= is_relabeled.sum()

    # Votes show that the pattern which the tree learned is noise.
    votes = np.c_[labels, np.tile((features[:, :1] > 0).astype(int), 2)]
    model.fit(features, labels, votes=votes)
    assert np.mean(model.kept_ == (labels == votes[:, 1])) > 0.99


def test_error_of_default_detector_names_it():
    with pytest.raises(ValueError, match=r"(?s)NaN.*default detector"):
        CleanedClassifier(DecisionTreeClassifier()).fit(np.where(X > 9, np.nan, X), y)


def test_default_detector_accepts_estimator_without_probabilities():
    model = CleanedClassifier(RidgeClassifier()).fit(X, y)
    assert np.mean((y != y_true)[model.kept_]) < 0.05


@pytest.mark.parametrize("is_frozen", [False, True])
def test_report_describes_audit_of_any_detector(is_frozen):
    detector = make_pipeline(StandardScaler(), LogisticRegression())
    detector = FrozenEstimator(detector.fit(X[300:], y[300:])) if is_frozen else detector
    model = CleanedClassifier(RidgeClassifier(), detector).fit(X[:300], y[:300])
    report = label_report(model, y[:300]).sort_index()
    assert_array_equal(model.kept_, report["suggested_label"] == y[:300])
    assert np.mean(report["suggested_label"] == y_true[:300]) > 0.98
    report = label_report(model, y[300:], X=X[300:]).sort_index()
    assert np.mean(report["suggested_label"] == y_true[300:]) > 0.98


def test_refit_with_other_detector_discards_audit():
    model = CleanedClassifier(RidgeClassifier(), LogisticRegression()).fit(X[:300], y[:300])
    model.set_params(detector=make_detector()).fit(X, y)
    assert len(label_report(model, y)) == len(y)


class HeldOutChecker(LogisticRegression):
    """Checks that it is fitted with weights, and predicts no copy of a training sample."""

    def fit(self, X, y, sample_weight=None):
        assert_array_equal(sample_weight, np.abs(X[:, 0]))
        self.training_values_ = X[:, 0]
        return super().fit(X, y)

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.training_values_).any()
        return super().predict_proba(X)


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_uses_groups_and_sample_weight(routing):
    features, labels, true_labels = (np.repeat(array, 2, axis=0) for array in (X, y, y_true))
    weights = np.abs(features[:, 0])
    with config_context(enable_metadata_routing=routing):
        estimator, detector = RidgeClassifier(), HeldOutChecker()
        if routing:
            estimator.set_fit_request(sample_weight=True)
            detector.set_fit_request(sample_weight=True)
        model = CleanedClassifier(estimator, detector)
        model.fit(features, labels, groups=np.arange(900) // 2, sample_weight=weights)
        assert np.mean(model.kept_ == (labels == true_labels)) > 0.98
        with pytest.raises(AssertionError):
            model.fit(features, labels, sample_weight=weights)


def test_single_group_cannot_be_cross_validated():
    with pytest.raises(ValueError, match="each class has one sample or one group"):
        CleanedClassifier(RidgeClassifier(), LogisticRegression()).fit(X, y, groups=[0] * len(y))


def test_cross_validation_keeps_class_of_one_sample():
    labels = np.r_[["ant"], y[1:]]
    model = CleanedClassifier(RidgeClassifier(), LogisticRegression()).fit(X, labels)
    assert model.kept_[0]
    assert np.mean(model.kept_[1:] == (y == y_true)[1:]) > 0.98


@pytest.mark.parametrize("detector", [make_detector(), LogisticRegression()], ids=["net", "linear"])
def test_votes_verified_labels_and_unlabeled_samples_reach_report(detector):
    noisy_columns = [
        NoiseInjector(rate=0.3, random_state=s).fit_transform(y_true) for s in range(3)
    ]
    votes = pd.DataFrame(dict(zip("abc", noisy_columns, strict=True)), np.arange(len(y))[::-1] + 9)
    votes.iloc[:50] = None
    labels = aggregate_votes(votes, random_state=0)
    verified_labels = pd.Series(y_true, votes.index).iloc[40:80]
    model = CleanedClassifier(DecisionTreeClassifier(random_state=0), detector)
    model.fit(pd.DataFrame(X), labels, votes=votes, verified_labels=verified_labels)

    report = label_report(model, labels).loc[votes.index]
    assert np.mean(report["suggested_label"] == y_true) > 0.97
    assert report["label_quality"].iloc[:40].isna().all()
    assert_array_equal(model.kept_[:80], np.arange(80) >= 40)
    assert model.score(X, y_true) > 0.95


@pytest.mark.usefixtures("short_default_net")
def test_missing_label_of_estimator_reaches_default_detector():
    labels = np.where(np.arange(150) < 30, -1, encoded_labels[:150])
    model = CleanedClassifier(make_detector().set_params(missing_label=-1)).fit(X[:150], labels)
    assert model.classes_.tolist() == model.detector_.classes_.tolist() == [0, 1, 2]
    assert model.kept_[:30].all()
    assert model.score(X[:150], labels) > 0.95


def test_search_may_replace_passthrough_step():
    search = GridSearchCV(
        Pipeline([("last", "passthrough")]), {"last": [RidgeClassifier()]}, cv=2, scoring="accuracy"
    )
    assert CleanedClassifier(search, LogisticRegression()).fit(X, y).score(X, y_true) > 0.95
