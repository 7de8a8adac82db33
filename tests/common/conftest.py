"""Fixtures that run a test once for each classifier."""

import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning

from tests.common import data
from tests.common.nets import make_net
from tests.common.parameters import CLASSIFIER_CLASSES


@pytest.fixture(autouse=True)
def strict_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


@pytest.fixture(params=CLASSIFIER_CLASSES, scope="session")
def classifier_class(request):
    return request.param


@pytest.fixture(scope="session")
def make_classifier(classifier_class):
    """Return a function that builds a seeded classifier, by default around ``make_net()``."""
    return lambda net=None, **params: classifier_class(
        make_net() if net is None else net, **{"random_state": 0} | params
    )


@pytest.fixture(scope="session")
def fit_classifier(make_classifier):
    """Return a function that fits a classifier. Its keyword arguments are the net's."""
    return lambda X=data.X, y=data.y, **params: make_classifier(make_net(**params)).fit(X, y)


@pytest.fixture(scope="session")
def reference_models():
    """The fits by classifier class, which outlive a change of ``classifier_class``."""
    return {}


@pytest.fixture(scope="session")
def reference_model(classifier_class, fit_classifier, reference_models):
    """The fit on float32 features and encoded labels, which other formats must reproduce."""
    if classifier_class not in reference_models:
        reference_models[classifier_class] = fit_classifier()
    return reference_models[classifier_class]
