"""Fit a combination of features, and compare the outcomes."""

from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import LRScheduler

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    NoiseInjectionClassifier,
    NoiseInjector,
    label_report,
)
from tests.invariants import data
from tests.invariants.formats import Format

CLASSIFIER_CLASSES = (LGDClassifier, AbstainingClassifier)
MAX_EPOCHS = 8
#: These bound the differences between seeds, and are below the effect of the verified labels.
TOLERANCES = {"accuracy": 0.06, "noise_rate": 0.06, "issue_mismatch": 0.2}
WRAPPERS = ("pipeline", "cleaned", "injection", "cleaned_pipeline", "pipeline_injection")


@dataclass(frozen=True)
class Case:
    """A classifier, its net's schedule, and the names of the ``data.FEATURES`` in use."""

    classifier_class: type
    has_schedule: bool
    features: frozenset

    def __str__(self):
        return self.classifier_class.__name__ + "-schedule" * self.has_schedule

    def create_classifier(self, net_params=None, **params):
        scheduler = LRScheduler("CosineAnnealingLR", T_max=MAX_EPOCHS)
        net = MLPNet(
            lr=0.1,
            max_epochs=MAX_EPOCHS,
            batch_size=100,
            module__hidden_layer_sizes=[16],
            callbacks=[scheduler] if self.has_schedule else None,
            **net_params or {},
        )
        return self.classifier_class(net, **{"random_state": 0} | params)

    def select_arguments(self):
        return data.select_arguments(self.features)


def create_cases():
    """Return 12 cases, in which any three options occur in all of their eight combinations.

    This is the Plackett-Burman design for up to 11 options. Its first case has all features.
    """
    generator = np.array([0, 0, 1, 0, 0, 0, 1, 1, 1, 0, 1], dtype=bool)
    rows = [np.ones_like(generator), *(np.roll(generator, shift) for shift in range(11))]
    cases = []
    for is_abstaining, has_schedule, *mask in np.array(rows).tolist():
        assert len(data.FEATURES) <= len(mask)
        features = frozenset(compress(data.FEATURES, mask))
        cases.append(Case(CLASSIFIER_CLASSES[is_abstaining], has_schedule, features))
    return cases


def draw_cases(excluded=()):
    """Return a strategy for cases without the ``excluded`` features.

    All tests draw from the same few cases, so that they share the fits of ``fit_control``.
    """
    return st.sampled_from([case for case in create_cases() if case.features.isdisjoint(excluded)])


@dataclass(frozen=True, eq=False)
class Outcome:
    """The results of a fit, with classes as indices into the format's ``class_names``."""

    predictions: np.ndarray
    probabilities: np.ndarray
    suggested_labels: np.ndarray
    label_quality: np.ndarray
    is_issue: np.ndarray
    noise_rate: float


def fit_case(classifier, arguments, data_format=None, wrapper_name="", X_test=data.X_test):
    """Fit ``classifier`` in the nested wrappers of ``wrapper_name``, outermost first."""
    data_format = data_format or Format()
    model, fit_params = classifier, data_format.convert_arguments(arguments)
    X, y = fit_params.pop("X"), fit_params.pop("y")
    model.set_params(missing_label=data_format.missing_label)
    wrapper_names = wrapper_name.split("_") if wrapper_name else []
    for name in reversed(wrapper_names):
        model = _wrap_classifier(model, name)
    prefix = "classifier__" if wrapper_name.startswith("pipeline") else ""
    fitted = model.fit(X, y, **{prefix + name: value for name, value in fit_params.items()})
    for name in wrapper_names:
        attribute = "detector_" if name == "cleaned" else "estimator_"
        fitted = fitted[-1] if name == "pipeline" else getattr(fitted, attribute)

    report = label_report(model, y)
    report = report.loc[y.index] if hasattr(y, "loc") else report.sort_index()
    X_test = data_format.convert_argument("X", X_test)
    return Outcome(
        data_format.encode_labels(fitted.predict(X_test)),
        fitted.predict_proba(X_test),
        data_format.encode_labels(report.suggested_label),
        report.label_quality.to_numpy(),
        report.is_issue.to_numpy(),
        fitted.noise_rate_,
    )


@cache
def fit_control(case):
    """Return the outcome of a bare classifier on arrays."""
    return fit_case(case.create_classifier(), case.select_arguments())


def _wrap_classifier(classifier, name):
    if name == "pipeline":
        return Pipeline([("identity", FunctionTransformer()), ("classifier", classifier)])
    if name == "cleaned":
        return CleanedClassifier(DummyClassifier(), classifier)
    return NoiseInjectionClassifier(classifier, NoiseInjector(rate=0))


def assert_identical(outcome, expected):
    np.testing.assert_equal(vars(outcome), vars(expected))


def measure_differences(outcome, expected):
    """Return the differences that ``TOLERANCES`` bounds. ``issue_mismatch`` is 1 - F1."""
    accuracies = [np.mean(fit.predictions == data.y_test) for fit in (outcome, expected)]
    issue_count = outcome.is_issue.sum() + expected.is_issue.sum()
    return {
        "accuracy": abs(accuracies[0] - accuracies[1]),
        "noise_rate": abs(outcome.noise_rate - expected.noise_rate),
        "issue_mismatch": np.sum(outcome.is_issue != expected.is_issue) / max(issue_count, 1),
    }


def assert_equivalent(outcome, expected):
    differences = measure_differences(outcome, expected)
    assert all(differences[name] < TOLERANCES[name] for name in TOLERANCES), differences
