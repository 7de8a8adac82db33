"""What the result of an audit does not depend on, for any combination of features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from sklearn_lgd import CleanedClassifier, audit_labels, label_report
from tests.invariants import data
from tests.invariants.data import SAMPLE_COUNT, draw_features
from tests.invariants.fits import CLASSIFIER_CLASSES, Case
from tests.invariants.formats import Format, draw_formats

PROBABILITIES = cross_val_predict(LogisticRegression(), data.X, data.y, method="predict_proba")
FIT_FEATURES = ["trusted", "groups", "sample_weight"]
audit_features = draw_features(excluded=FIT_FEATURES)
limit_examples = settings(max_examples=12, phases=[Phase.generate])


def select_arguments(features):
    """Return the arguments of an audit, with the probabilities as ``X``."""
    return data.select_arguments(features) | {"X": PROBABILITIES}


def run_audit(arguments, data_format=None):
    """Return the report in the order of the samples, with class indices as suggested labels."""
    data_format = data_format or Format()
    converted = data_format.convert_arguments(arguments)
    y = converted.pop("y")
    report = audit_labels(y, converted.pop("X"), **converted)
    report = report.loc[y.index] if isinstance(y, pd.Series) else report.sort_index()
    report = report.assign(suggested_label=data_format.encode_labels(report.suggested_label))
    return report[["suggested_label", "label_quality", "is_issue"]].reset_index(drop=True)


def assert_equivalent(report, expected):
    assert (report.label_quality - expected.label_quality).abs().mean() < 0.01
    assert (report.is_issue != expected.is_issue).sum() < 0.05 * expected.is_issue.sum()
    assert (report.suggested_label != expected.suggested_label).mean() < 0.02


@pytest.mark.parametrize("feature", ["verified_labels", "votes", "unlabeled"])
def test_each_feature_exceeds_the_tolerances(feature):
    with pytest.raises(AssertionError):
        assert_equivalent(run_audit(select_arguments([feature])), run_audit(select_arguments([])))


@settings(limit_examples, max_examples=40)
@given(
    features=audit_features,
    data_format=draw_formats(["X", *sorted(data.LABEL_ARGUMENTS)], has_marker=False),
)
def test_containers_and_names_give_identical_audit(features, data_format):
    arguments = select_arguments(features)
    pd.testing.assert_frame_equal(run_audit(arguments, data_format), run_audit(arguments))


@limit_examples
@given(features=audit_features, class_order=st.permutations(range(3)), is_sorted=st.booleans())
def test_order_gives_equivalent_audit(features, class_order, is_sorted):
    order = np.argsort(data.y if is_sorted else data.X[:, -1], kind="stable")
    inverse = np.argsort(class_order)
    arguments = data.rename_classes(select_arguments(features), class_order)
    arguments["X"] = PROBABILITIES[:, inverse]
    report = run_audit({name: values[order] for name, values in arguments.items()})
    report = report.assign(suggested_label=inverse[report.suggested_label]).set_index(order)
    assert_equivalent(report.sort_index(), run_audit(select_arguments(features)))


@limit_examples
@given(features=audit_features)
def test_neutral_arguments_give_equivalent_audit(features):
    arguments = select_arguments(features)
    neutral = {"votes": arguments["y"][:, None], "verified_labels": np.full(SAMPLE_COUNT, -1)}
    assert_equivalent(run_audit(neutral | arguments), run_audit(arguments))


@limit_examples
@given(
    features=audit_features,
    exponent=st.sampled_from([1, 0.5, 4]),
    class_weights=st.permutations([1, 3, 20]),
)
def test_temperature_and_class_weights_give_equivalent_audit(features, exponent, class_weights):
    arguments, scores = select_arguments(features), PROBABILITIES**exponent * class_weights
    report = run_audit(arguments | {"X": scores / scores.sum(axis=1, keepdims=True)})
    assert_equivalent(report, run_audit(arguments))


@pytest.fixture(scope="module", params=CLASSIFIER_CLASSES)
def detector(request):
    labels = np.where(data.y == data.y_true, data.y_test, (data.y_test + 1) % data.CLASS_COUNT)
    return Case(request.param, True, frozenset()).create_classifier().fit(data.X_test, labels)


@limit_examples
@given(features=audit_features)
def test_fitted_detector_gives_audit_of_its_probabilities(detector, features):
    arguments = data.select_arguments(features)
    # The detector predicts true classes, so its disagreement is added as uniform label noise.
    probabilities, labels = detector.predict_proba(data.X), arguments["y"]
    rate = np.mean((probabilities.argmax(axis=1) != labels)[labels >= 0])
    expected = run_audit(arguments | {"X": (1 - rate) * probabilities + rate / data.CLASS_COUNT})
    metadata = Format().convert_arguments(arguments)
    X, y = metadata.pop("X"), metadata.pop("y")
    if "verified_labels" not in features:
        report = label_report(detector, y, X=X, **metadata).sort_index()
        np.testing.assert_array_equal(report.label_quality, expected.label_quality)
    model = CleanedClassifier(DummyClassifier(), FrozenEstimator(detector)).fit(X, y, **metadata)
    is_verified = arguments.get("verified_labels", -1) >= 0
    is_kept = is_verified | (expected.suggested_label == arguments["y"])
    np.testing.assert_array_equal(model.kept_, is_kept)
