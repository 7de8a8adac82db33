"""Objects pickled by a release load, predict, report and refit in every later release.

The docstring of ``records.py`` says how to store those of a new release.
"""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from tests.compatibility.records import (
    DISPLAY_CLASSES,
    OUTPUTS,
    PICKLE_DIRECTORY,
    X,
    create_unfitted_records,
    fit_record,
    read_records,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
for_each_pickle = pytest.mark.parametrize(
    "path", sorted(PICKLE_DIRECTORY.glob("*.pickle")), ids=lambda path: path.stem
)


def assert_outputs_equal(actual, expected):
    if isinstance(expected, dict):
        assert_outputs_equal([actual[name] for name in expected], list(expected.values()))
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_outputs_equal(*pair)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected)


def read_estimator_records(path):
    records = read_records(path)
    return [record for record in records if not isinstance(record["model"], DISPLAY_CLASSES)]


@for_each_pickle
def test_loaded_objects_reproduce_stored_outputs(path, subtests):
    for record in read_records(path):
        for name, expected in record["outputs"].items():
            with subtests.test(f"{record['name']}: {name}"):
                assert_outputs_equal(OUTPUTS[name](record["model"], record["y"]), expected)


@for_each_pickle
def test_loaded_estimators_have_the_parameters_of_their_clones(path, subtests):
    for record in read_estimator_records(path):
        with subtests.test(record["name"]):
            model, cloned = record["model"], clone(record["model"])
            assert model.get_params().keys() >= cloned.get_params().keys()
            assert type(model).__name__ in repr(model)


@pytest.mark.usefixtures("short_default_net")
@for_each_pickle
def test_loaded_estimators_refit(path, subtests):
    two_classes = slice(100)
    for record in read_estimator_records(path):
        with subtests.test(record["name"]):
            model, y = record["model"], record["y"][two_classes]
            fit_params = {name: x[two_classes] for name, x in record["fit_params"].items()}
            model.set_params(**clone(model).get_params(deep=False))
            model.fit(X[two_classes], y, **fit_params)
            assert len(model.predict_proba(X)) == len(X)
            np.testing.assert_array_equal(model.classes_, np.unique(y))


@pytest.mark.usefixtures("short_default_net")
def test_pickled_estimators_name_no_private_module():
    records = [fit_record(record) for record in create_unfitted_records()]
    assert b"sklearn_lgd._" not in pickle.dumps(records)
