from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from skorch.callbacks import LRScheduler
from torch.utils.data import TensorDataset

from sklearn_lgd import AbstainingClassifier, LGDClassifier, MLPNet, label_report

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
CLASS_INDICES = RNG.integers(3, size=900)
X = (4 * np.eye(3, 6)[CLASS_INDICES] + RNG.normal(size=(900, 6))).astype(np.float32)
y_true = pd.Series(np.array(["cat", "dog", "fox"])[CLASS_INDICES], index=RNG.permutation(900) + 5)
# A rule labels most foxes as dogs, so the given labels are consistent with the features.
y = y_true.mask((y_true == "fox") & (X[:, 5] < 0.7), "dog")
VERIFIED = y_true.sample(100, random_state=0)


def make_classifier(classifier_class=LGDClassifier, callbacks=None, **params):
    net = MLPNet(max_epochs=12, lr=0.02, module__hidden_layer_sizes=[16], callbacks=callbacks)
    return classifier_class(net, random_state=0, **params)


@cache
def fit_without_review(classifier_class):
    return make_classifier(classifier_class).fit(X, y)


@pytest.fixture(scope="module", params=[LGDClassifier, AbstainingClassifier])
def model(request):
    return make_classifier(request.param).fit(X, y, verified_labels=VERIFIED)


def test_verified_labels_correct_noise_that_follows_the_features(model):
    assert fit_without_review(type(model)).score(X, y_true) < 0.8
    assert model.score(X, y_true) > 0.93
    assert (model.suggested_labels_ == y_true).mean() > 0.93


def test_estimates_describe_the_original_labels(model):
    assert_array_equal(model.given_labels_, y)
    assert model.noise_rate_ == pytest.approx((y != y_true).mean(), abs=0.05)
    assert_allclose(model.transition_matrix_, pd.crosstab(y_true, y, normalize="index"), atol=0.12)


def test_report_lists_verified_samples_last(model):
    report = label_report(model, y)
    assert_array_equal(report["is_verified"], np.arange(900) >= 800)
    verified_rows = report.loc[VERIFIED.index]
    assert verified_rows["is_verified"].all()
    assert not verified_rows["is_issue"].any()
    assert_array_equal(verified_rows["suggested_label"], VERIFIED)
    assert_array_equal(verified_rows["label_quality"], y[VERIFIED.index] == VERIFIED)


def test_array_form_in_a_pipeline_gives_the_same_fit(model):
    pipeline = make_pipeline(make_classifier(type(model)))
    name = f"{pipeline.steps[0][0]}__verified_labels"
    pipeline.fit(X, y.to_numpy(), **{name: VERIFIED.reindex(y.index).to_numpy()})
    assert_array_equal(pipeline.predict_proba(X), model.predict_proba(X))


def test_empty_review_equals_no_review():
    expected = fit_without_review(LGDClassifier).predict_proba(X)
    actual = make_classifier().fit(X, y, verified_labels=VERIFIED[:0]).predict_proba(X)
    assert_array_equal(actual, expected)


def test_small_review_that_barely_changes_the_targets_keeps_the_net():
    confirmations = y_true[y == "cat"][:2]
    model = make_classifier().fit(X, y, verified_labels=confirmations)
    expected_module = fit_without_review(LGDClassifier).estimator_.module_
    assert all(
        map(
            torch.equal,
            model.estimator_.module_.parameters(),
            expected_module.parameters(),
            strict=True,
        )
    )
    assert_array_equal(model.suggested_labels_[model.verified_indices_], confirmations)


def test_search_splits_the_full_length_form():
    search = GridSearchCV(make_classifier(), {}, cv=2, error_score="raise")
    assert search.fit(X, y, verified_labels=VERIFIED.reindex(y.index)).score(X, y_true) > 0.93


def test_cross_validation_rejects_a_partial_series_with_the_remedy():
    with pytest.raises(ValueError, match=r"verified_labels\.reindex\(y\.index\)"):
        cross_validate(make_classifier(), X, y, params={"verified_labels": VERIFIED})


def test_without_refinement_only_the_reports_change():
    model = make_classifier(refine=False).fit(X, y, verified_labels=VERIFIED)
    assert_array_equal(model.predict(X), make_classifier(refine=False).fit(X, y).predict(X))
    assert (model.suggested_labels_ == y_true).mean() > 0.93


def test_net_with_a_schedule_learns_from_verified_labels():
    classifier = make_classifier(callbacks=[LRScheduler("CosineAnnealingLR", T_max=12)])
    assert classifier.fit(X, y, verified_labels=VERIFIED).score(X, y_true) > 0.85


@pytest.mark.parametrize(
    "convert", [sparse.csr_array, lambda X: TensorDataset(torch.tensor(X), torch.zeros(900))]
)
def test_sparse_and_lazy_inputs(convert):
    model = make_classifier().fit(convert(X), y, verified_labels=VERIFIED)
    assert model.noise_rate_ == pytest.approx((y != y_true).mean(), abs=0.06)


def test_verified_label_overrides_trusted_and_zero_weight():
    weights = np.arange(900) % 2
    model = make_classifier().fit(
        X, y, verified_labels=VERIFIED, trusted=y.index.isin(VERIFIED.index), sample_weight=weights
    )
    assert_array_equal(label_report(model, y).loc[VERIFIED.index, "suggested_label"], VERIFIED)


def test_verified_labels_do_not_depend_on_column_units():
    features = np.random.default_rng(0).normal(size=(3000, 8))
    true_labels = (features[:, 0] > 0).astype(int)
    labels = np.where(features[:, 1] > 0.5, 1, true_labels)[:1500]
    verified_labels = np.where(np.arange(1500) < 200, true_labels[:1500], np.nan)
    features[:, 2:] *= 1e4
    model = make_classifier().fit(features[:1500], labels, verified_labels=verified_labels)
    assert np.mean(labels == true_labels[:1500]) < 0.87
    assert model.score(features[1500:], true_labels[1500:]) > 0.93


def test_verified_corrections_of_rare_class_reach_the_net():
    true_labels = (np.arange(12_000) % 60 == 0).astype(int)
    features = np.random.default_rng(0).normal(size=(12_000, 4)) + np.outer(
        true_labels, [5, 0, 0, 0]
    )
    # The corrections are under 1% of the samples, but half of their class.
    labels = true_labels[:3000] * (np.arange(3000) % 120 == 0)
    model = make_classifier().fit(features[:3000], labels, verified_labels=true_labels[:3000])
    assert model.predict(features[3000:])[true_labels[3000:] == 1].mean() > 0.8
